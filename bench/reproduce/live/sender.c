/* SPDX-License-Identifier: Apache-2.0
 *
 * Sends UDP out of one port at a set rate, and times its arrival at another.
 * One thread does both, so there is one clock. It runs as program.h describes:
 *
 *     sender EAL-OPTIONS -- FD MTU OUT IN
 *
 * FD holds a `struct trial`, which sender.py fills. Each request runs that
 * trial, and the report gives its counts. */
#include <inttypes.h>
#include <sys/mman.h>

#include <rte_cycles.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "program.h"

#define MAX_FLOWS 65536
#define MAX_SAMPLES (1 << 20)
#define BURST 32u
#define DISCARD_PORT 9
/* An idle device may be asleep, so frames are timed only after this. */
#define WARM_UP_SECONDS 0.002
/* Once nothing has arrived for this long, what is missing is lost. */
#define QUIET_SECONDS 0.1

/* In network order. An IPv4 address is the first four bytes. */
struct endpoint {
    uint8_t address[16];
    rte_be16_t port;
};

struct sample {
    uint64_t sent, arrived; /* In cycles; 0 if that never happened. */
    uint32_t flow;
    uint32_t is_translated;
};

struct trial {
    double seconds;
    double rate; /* Frames a second; 0 is as many as can be sent. */
    uint32_t family, frame_bytes, flow_count;
    uint32_t stride; /* One frame in this many is timed. */
    uint8_t destination[16];
    struct endpoint sources[MAX_FLOWS];
    struct sample samples[MAX_SAMPLES];
};

/* The payload's start; the rest is zero. A word and its complement add nothing
 * to UDP's checksum, which therefore stays right. */
struct mark {
    uint32_t trial, sample; /* Sample 0 is every frame that is not timed. */
    uint32_t not_trial, not_sample;
};

struct progress {
    uint64_t offered, refused, arrived;
    uint64_t last_arrival;
    uint32_t flow, samples, until_sample;
};

static struct wv_program program;
static struct trial *trial;
static uint32_t trial_number;
static uint8_t headers[MAX_FLOWS][RTE_CACHE_LINE_SIZE];
static size_t header_bytes, source_offset;

/* These two take a frame that is zero from the IP header on. */

static void
write_ipv4(struct rte_ipv4_hdr *ip, const struct endpoint *source,
           struct rte_udp_hdr *udp)
{
    ip->version_ihl = RTE_IPV4_VHL_DEF;
    ip->total_length =
        rte_cpu_to_be_16(trial->frame_bytes - RTE_ETHER_HDR_LEN);
    ip->time_to_live = IPDEFTTL;
    ip->next_proto_id = IPPROTO_UDP;
    memcpy(&ip->src_addr, source->address, sizeof(ip->src_addr));
    memcpy(&ip->dst_addr, trial->destination, sizeof(ip->dst_addr));
    ip->hdr_checksum = rte_ipv4_cksum(ip);
    udp->dgram_cksum = rte_ipv4_udptcp_cksum(ip, udp);
}

static void
write_ipv6(struct rte_ipv6_hdr *ip, const struct endpoint *source,
           struct rte_udp_hdr *udp)
{
    ip->vtc_flow = rte_cpu_to_be_32(6u << 28);
    ip->payload_len = udp->dgram_len;
    ip->proto = IPPROTO_UDP;
    ip->hop_limits = IPDEFTTL;
    memcpy(&ip->src_addr, source->address, sizeof(ip->src_addr));
    memcpy(&ip->dst_addr, trial->destination, sizeof(ip->dst_addr));
    udp->dgram_cksum = rte_ipv6_udptcp_cksum(ip, udp);
}

static void
write_headers(void)
{
    static union {
        struct rte_ether_hdr ethernet;
        uint8_t bytes[RTE_ETHER_MAX_LEN];
    } frame;
    bool is_ipv4 = trial->family == 4;
    void *ip = &frame.bytes[RTE_ETHER_HDR_LEN];
    size_t ip_bytes =
        is_ipv4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr);
    struct rte_udp_hdr *udp = RTE_PTR_ADD(ip, ip_bytes);

    header_bytes = RTE_ETHER_HDR_LEN + ip_bytes + sizeof(*udp);
    source_offset = RTE_ETHER_HDR_LEN +
                    (is_ipv4 ? offsetof(struct rte_ipv4_hdr, src_addr)
                             : offsetof(struct rte_ipv6_hdr, src_addr));
    rte_eth_macaddr_get(program.ports[0].devices[0], &frame.ethernet.src_addr);
    rte_eth_macaddr_get(program.ports[1].devices[0], &frame.ethernet.dst_addr);
    frame.ethernet.ether_type =
        rte_cpu_to_be_16(is_ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
    for (uint32_t flow = 0; flow < trial->flow_count; flow++) {
        memset(ip, 0, sizeof(headers[flow]));
        udp->src_port = trial->sources[flow].port;
        udp->dst_port = rte_cpu_to_be_16(DISCARD_PORT);
        udp->dgram_len = rte_cpu_to_be_16(trial->frame_bytes -
                                          RTE_ETHER_HDR_LEN - ip_bytes);
        if (is_ipv4)
            write_ipv4(ip, &trial->sources[flow], udp);
        else
            write_ipv6(ip, &trial->sources[flow], udp);
        memcpy(headers[flow], frame.bytes, sizeof(headers[flow]));
    }
}

/* Writes the next flow's frame, and returns its sample. */
static uint32_t
write_frame(struct progress *self, struct rte_mbuf *buffer, bool is_warm)
{
    uint8_t *frame = rte_pktmbuf_mtod(buffer, uint8_t *);
    uint32_t sample = 0;
    struct mark mark;

    if (is_warm && self->until_sample-- == 0 &&
        self->samples < MAX_SAMPLES - 1) {
        self->until_sample = trial->stride - 1;
        sample = ++self->samples;
        trial->samples[sample] = (struct sample){.flow = self->flow};
    }
    mark = (struct mark){trial_number, sample, ~trial_number, ~sample};
    buffer->pkt_len = buffer->data_len = (uint16_t)trial->frame_bytes;
    memset(frame + header_bytes, 0, trial->frame_bytes - header_bytes);
    memcpy(frame, headers[self->flow], sizeof(headers[0]));
    memcpy(frame + header_bytes, &mark, sizeof(mark));
    if (++self->flow == trial->flow_count)
        self->flow = 0;
    return sample;
}

static void
send_burst(struct progress *self, unsigned count, bool is_warm)
{
    const struct wv_port *port = &program.ports[0];
    struct rte_mbuf *buffers[BURST];
    uint32_t samples[BURST];
    unsigned sent;
    uint64_t now;

    if (rte_pktmbuf_alloc_bulk(port->pools[0], buffers, count) != 0)
        return;
    for (unsigned i = 0; i < count; i++)
        samples[i] = write_frame(self, buffers[i], is_warm);
    now = rte_rdtsc();
    sent = rte_eth_tx_burst(port->queue[0].device, 0, buffers, count);
    for (unsigned i = 0; i < count; i++)
        trial->samples[samples[i]].sent = i < sent ? now : 0;
    rte_pktmbuf_free_bulk(buffers + sent, count - sent);
    self->offered += count;
    self->refused += count - sent;
}

/* Ignores a frame of an earlier trial, or of somebody else. */
static void
note_arrival(struct progress *self, const struct rte_mbuf *buffer,
             uint64_t now)
{
    const uint8_t *frame = rte_pktmbuf_mtod(buffer, uint8_t *);
    /* Both addresses, and the source port. */
    size_t compared = header_bytes - sizeof(struct rte_udp_hdr) +
                      sizeof(rte_be16_t) - source_offset;
    struct sample *sample;
    struct mark mark;

    if (buffer->data_len < header_bytes + sizeof(mark))
        return;
    memcpy(&mark, frame + header_bytes, sizeof(mark));
    if (mark.trial != trial_number || mark.not_trial != ~mark.trial ||
        mark.sample > self->samples)
        return;
    self->arrived++;
    self->last_arrival = now;
    if (!mark.sample)
        return;
    sample = &trial->samples[mark.sample];
    sample->arrived = now;
    sample->is_translated =
        memcmp(frame + source_offset, headers[sample->flow] + source_offset,
               compared) != 0;
}

/* It takes more at once than send_burst() sends, so that frames do not queue
 * up here and count against the device. */
static void
receive(struct progress *self)
{
    const struct wv_port *port = &program.ports[1];
    struct rte_mbuf *buffers[4 * BURST];

    for (unsigned q = 0; q < port->queues; q++) {
        unsigned count =
            rte_eth_rx_burst(port->queue[q].device, port->queue[q].index,
                             buffers, RTE_DIM(buffers));
        uint64_t now = count ? rte_rdtsc() : 0;

        for (unsigned i = 0; i < count; i++)
            note_arrival(self, buffers[i], now);
        rte_pktmbuf_free_bulk(buffers, count);
    }
}

/* The schedule never waits for the device. Returns when it ended. */
static uint64_t
offer_load(struct progress *self, uint64_t start)
{
    double hz = (double)rte_get_tsc_hz(), next = 0, now;
    double gap = trial->rate ? hz / trial->rate : 0;
    double warm = WARM_UP_SECONDS * hz, end = warm + trial->seconds * hz;

    while ((now = (double)(rte_rdtsc() - start)) < end) {
        if (now >= next) {
            unsigned due = BURST;

            /* After a stall of its own the sender skips frames. To catch up
             * would be a higher load than was asked for. */
            if (now - next >= gap * (BURST - 1))
                next = now - gap * (BURST - 1);
            else
                due = 1 + (unsigned)((now - next) / gap);
            send_burst(self, due, now >= warm);
            next += gap * due;
        }
        receive(self);
    }
    return start + (uint64_t)now;
}

static void
run_trial(void)
{
    uint64_t quiet = (uint64_t)(QUIET_SECONDS * (double)rte_get_tsc_hz());
    struct progress done = {0};
    uint64_t start, end;

    printf("\"workers\": 1");
    if (!trial->flow_count) /* The report that says that it is running. */
        return;
    trial_number++;
    write_headers();
    start = rte_rdtsc();
    end = offer_load(&done, start);
    while (done.arrived + done.refused < done.offered) {
        uint64_t before = rte_rdtsc();

        receive(&done);
        if (before > RTE_MAX(end, done.last_arrival) + quiet)
            break;
    }
    printf(", \"hz\": %" PRIu64 ", \"start\": %" PRIu64 ", \"end\": %" PRIu64
           ", \"last_arrival\": %" PRIu64 ", \"offered\": %" PRIu64
           ", \"refused\": %" PRIu64 ", \"arrived\": %" PRIu64
           ", \"samples\": %u",
           rte_get_tsc_hz(), start, end, done.last_arrival, done.offered,
           done.refused, done.arrived, done.samples);
}

int
main(int argc, char **argv)
{
    if (!wv_program_open(&program, argc, argv, 0, 2) ||
        !wv_ports_start(program.ports, 2, 1, program.mtu))
        return wv_program_close(&program, false);
    trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_POPULATE, program.descriptor, 0);
    if (trial == MAP_FAILED) {
        perror("cannot map the trial");
        return wv_program_close(&program, false);
    }
    wv_program_serve(&program, run_trial);
    return wv_program_close(&program, true);
}
