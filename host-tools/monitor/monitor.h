/* SPDX-License-Identifier: Apache-2.0
 *
 * All the feeds, each with a feed worker for every core. */
#ifndef MON_MONITOR_H
#define MON_MONITOR_H

#include <stdio.h>

#include "feed_worker.h"

struct mon_monitor {
    struct mon_hash_secret secret;
    psl_ctx_t *suffixes;
    unsigned feed_count, workers;
    struct mon_feed *feeds;
    struct mon_feed_worker **feed_workers;
    struct mon_settings settings;
};

/* Takes the bytes that settings.h describes. Returns NULL if they are not
 * that, or if memory or OpenSSL fails. */
struct mon_monitor *mon_monitor_new(struct mon_span settings,
                                    unsigned workers);
void mon_monitor_free(struct mon_monitor *monitor);

/* Faults in a core's feed workers now, so that no packet waits for a page. */
void mon_monitor_make_resident(const struct mon_monitor *monitor,
                               unsigned worker);

/* Prints each feed's counters, as a JSON list of objects. */
void mon_monitor_report(const struct mon_monitor *monitor, FILE *out);

WV_INLINE struct mon_feed_worker *
mon_feed_worker_of(const struct mon_monitor *monitor, unsigned feed,
                   unsigned worker)
{
    return monitor->feed_workers[feed * monitor->workers + worker];
}

#endif
