/* SPDX-License-Identifier: Apache-2.0
 *
 * Preloaded into a DPDK program, it makes the port net_null_replay receive the
 * frames of the capture $LONG_REPLAY for ever, each queue taking an equal
 * part.
 *
 * net_pcap's own replay keeps a whole buffer for each frame. A million would
 * take gigabytes, and cost each packet a cache miss that no real port has.
 * Here they lie end to end, and are read in order. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <rte_ethdev.h>

#define FILE_HEADER_BYTES 24
#define RECORD_HEADER_BYTES 16
#define RECORD_SIZE_AT 8
#define PREFETCH_BYTES 2048

struct replay {
    const uint8_t *first, *next, *end;
    struct rte_mempool *pool;
};

static uint32_t
frame_size(const uint8_t *record)
{
    uint32_t size;

    memcpy(&size, record + RECORD_SIZE_AT, sizeof(size));
    return size;
}

static uint16_t
receive(uint16_t port, __rte_unused uint16_t queue, struct rte_mbuf **buffers,
        __rte_unused uint16_t received, uint16_t room, void *argument)
{
    struct replay *replay = argument;
    const uint8_t *record = replay->next;

    if (rte_pktmbuf_alloc_bulk(replay->pool, buffers, room) != 0)
        return 0;
    for (unsigned i = 0; i < room; i++) {
        uint32_t size = frame_size(record);

        rte_prefetch0(record + PREFETCH_BYTES);
        rte_memcpy(rte_pktmbuf_mtod(buffers[i], void *),
                   record + RECORD_HEADER_BYTES, size);
        buffers[i]->data_len = (uint16_t)size;
        buffers[i]->pkt_len = size;
        buffers[i]->port = port;
        record += RECORD_HEADER_BYTES + size;
        if (record == replay->end)
            record = replay->first;
    }
    replay->next = record;
    return room;
}

/* The first record that starts at `at` or later. */
static const uint8_t *
record_from(const uint8_t *capture, size_t at)
{
    const uint8_t *record = capture + FILE_HEADER_BYTES;

    while (record < capture + at)
        record += RECORD_HEADER_BYTES + frame_size(record);
    return record;
}

static const uint8_t *
read_capture(size_t *size)
{
    FILE *file = fopen(getenv("LONG_REPLAY"), "rb");
    struct stat status;
    uint8_t *capture;
    size_t room;

    RTE_VERIFY(file && fstat(fileno(file), &status) == 0);
    *size = (size_t)status.st_size;
    room = RTE_ALIGN_CEIL(*size, RTE_PGSIZE_2M);
    capture = aligned_alloc(RTE_PGSIZE_2M, room);
    RTE_VERIFY(capture);
    madvise(capture, room, MADV_HUGEPAGE);
    RTE_VERIFY(fread(capture, *size, 1, file) == 1);
    fclose(file);
    return capture;
}

int
rte_eth_rx_queue_setup(uint16_t port_id, uint16_t rx_queue_id,
                       uint16_t nb_rx_desc, unsigned socket_id,
                       const struct rte_eth_rxconf *rx_conf,
                       struct rte_mempool *mb_pool)
{
    static const uint8_t *capture;
    static size_t size;
    __typeof__(rte_eth_rx_queue_setup) *original = dlsym(RTLD_NEXT, __func__);
    int error = original(port_id, rx_queue_id, nb_rx_desc, socket_id, rx_conf,
                         mb_pool);
    struct rte_eth_dev_info info;
    struct replay *replay;
    uint16_t replaying;

    if (error || rte_eth_dev_get_port_by_name("net_null_replay", &replaying) ||
        port_id != replaying)
        return error;
    if (!capture)
        capture = read_capture(&size);
    /* Each queue's has a cache line to itself. */
    replay = aligned_alloc(RTE_CACHE_LINE_SIZE, RTE_CACHE_LINE_SIZE);
    RTE_VERIFY(replay && rte_eth_dev_info_get(port_id, &info) == 0);
    replay->first =
        record_from(capture, size * rx_queue_id / info.nb_rx_queues);
    replay->end =
        record_from(capture, size * (rx_queue_id + 1) / info.nb_rx_queues);
    replay->next = replay->first;
    replay->pool = mb_pool;
    return rte_eth_add_rx_callback(port_id, rx_queue_id, receive, replay)
               ? 0
               : -rte_errno;
}
