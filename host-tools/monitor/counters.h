/* SPDX-License-Identifier: Apache-2.0
 *
 * What each feed counts. docs/research/monitor.md explains them. */
#ifndef MON_COUNTERS_H
#define MON_COUNTERS_H

#include <stdint.h>

/* clang-format off */
#define MON_COUNTERS(X) \
    X(packets) X(bytes) X(flows) X(written) X(lost) X(mirrored) \
    X(not_ip) X(malformed) X(no_client) X(unparsed) \
    X(names) X(shown_names) \
    X(named_flows) X(hidden_flows) X(named_bytes) X(hidden_bytes) \
    X(server_flows) X(hidden_server_flows) \
    X(user_agents) X(hidden_user_agents) \
    X(no_room_for_value) X(no_room_for_flow) X(no_room_for_handshake)
/* clang-format on */

/* Each counter is written by one thread only. */
struct mon_counters {
#define MON_FIELD(name) uint64_t name;
    MON_COUNTERS(MON_FIELD)
#undef MON_FIELD
};

/* Needs no locked instruction, yet another thread may read the counter. */
static inline void
mon_add(uint64_t *counter, uint64_t amount)
{
    __atomic_store_n(counter, *counter + amount, __ATOMIC_RELAXED);
}

#endif
