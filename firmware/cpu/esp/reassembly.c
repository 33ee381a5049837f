/* SPDX-License-Identifier: Apache-2.0 */
#include "reassembly.h"

#include "fragmenter.h"

#define ETHERNET_MTU 1500

struct fragment {
    struct wv_packet *packet;
    struct wv_pending_packet *waiting; /* NULL for the one that just came. */
    struct wv_ip ip;
    struct wv_esp_span span;
};

/* The fragment that just came, and then those that were waiting. */
struct datagram {
    unsigned count;
    struct fragment fragments[1 + WV_PENDING_PACKETS_PER_SENDER];
};

static const uint8_t *
data_of(const struct fragment *fragment)
{
    return fragment->packet->data + wv_fragment_data_at(&fragment->ip);
}

static uint32_t
size_of(const struct fragment *fragment)
{
    return fragment->span.end - fragment->span.start;
}

/* Their tags are equal, but a tag is only a hash. */
static bool
are_of_one_datagram(const struct fragment *a, const struct fragment *b)
{
    for (uint32_t word = 0; word < wv_fragment_key_words(&a->ip); word++) {
        if (wv_fragment_key(a->packet, &a->ip, 1, word) !=
            wv_fragment_key(b->packet, &b->ip, 1, word))
            return false;
    }
    return true;
}

static void
gather(struct datagram *datagram, struct wv_esp *esp, struct wv_burst *burst,
       struct wv_esp_task *task, uint32_t sender, uint32_t tag)
{
    struct wv_pending_packet *found[WV_PENDING_PACKETS_PER_SENDER];
    unsigned count = wv_pending_gather(burst->pending, burst->worker, sender,
                                       tag, task->packet->milliseconds, found);

    datagram->count = 1;
    datagram->fragments[0] =
        (struct fragment){task->packet, NULL, task->job.ip,
                          wv_esp_span_of(task->packet, &task->job.ip)};
    for (unsigned i = 0; i < count; i++) {
        struct fragment *next = &datagram->fragments[datagram->count];
        struct wv_packet *packet = &found[i]->packet;
        struct wv_esp_job job;

        if (wv_esp_read(esp, packet, &job, 1))
            continue;
        *next = (struct fragment){packet, found[i], job.ip,
                                  wv_esp_span_of(packet, &job.ip)};
        datagram->count += are_of_one_datagram(datagram->fragments, next);
    }
}

/* Counts the waiting fragments under `reason`, and returns it. */
static uint32_t
settle(const struct datagram *datagram, struct wv_burst *burst,
       uint32_t reason)
{
    for (unsigned i = 1; i < datagram->count; i++)
        wv_pending_settle(burst->pending, burst->worker,
                          datagram->fragments[i].waiting, reason);
    return reason;
}

/* The waiting fragment, if any, that the new one conflicts with. */
static const struct fragment *
find_conflict(const struct datagram *datagram)
{
    for (unsigned i = 1; i < datagram->count; i++) {
        if (wv_esp_spans_conflict(datagram->fragments->span,
                                  datagram->fragments[i].span))
            return &datagram->fragments[i];
    }
    return NULL;
}

static bool
is_duplicate(const struct fragment *a, const struct fragment *b)
{
    return a->span.start == b->span.start && a->span.end == b->span.end &&
           a->span.more == b->span.more &&
           !memcmp(data_of(a), data_of(b), size_of(a));
}

/* No two overlap, so all are here once their sizes add up to the last one's
 * end. Returns the size of the datagram's data, or 0 until then. */
static uint32_t
whole_size(const struct datagram *datagram)
{
    uint32_t sum = 0, end = 0;

    for (unsigned i = 0; i < datagram->count; i++) {
        sum += size_of(&datagram->fragments[i]);
        if (!datagram->fragments[i].span.more)
            end = datagram->fragments[i].span.end;
    }
    return sum == end ? end : 0;
}

/* Makes the new fragment the whole packet, in a borrowed buffer. It has the
 * first fragment's IP header. Returns 0, or the reason to drop them all. */
static uint32_t
join(const struct datagram *datagram, uint32_t size, struct wv_split *split,
     uint32_t *longest)
{
    const struct fragment *first = datagram->fragments;
    struct wv_packet *packet = first->packet, whole = *packet;
    uint32_t ecn = 0, header_size;
    struct wv_ip ip;

    *longest = 0;
    for (unsigned i = 0; i < datagram->count; i++) {
        const struct fragment *each = &datagram->fragments[i];

        ecn |= 1u << (wv_esp_traffic_class(each->packet, &each->ip) & 3);
        if (each->ip.end - each->ip.at > *longest)
            *longest = each->ip.end - each->ip.at;
        if (!each->span.start)
            first = each;
    }
    ip = first->ip;
    header_size = wv_fragment_data_at(&ip) - ip.at;
    if (header_size + size > WV_IP_MAX_SIZE + ip.ipv6 * WV_IPV6_SIZE)
        return WV_REASON_MALFORMED;
    whole.size = whole.wire_size = whole.network + header_size + size;
    whole.head_room = whole.tail_room = 0;
    whole.data = wv_split_take(split, whole.size);
    memcpy(mempcpy(whole.data, packet->data, whole.network),
           first->packet->data + ip.at, header_size);
    for (unsigned i = 0; i < datagram->count; i++) {
        const struct fragment *each = &datagram->fragments[i];

        memcpy(whole.data + whole.network + header_size + each->span.start,
               data_of(each), size_of(each));
    }
    *packet = whole;
    /* The two may have come with different numbers of VLAN tags. */
    ip.transport += whole.network - ip.at;
    ip.id_at += whole.network - ip.at;
    ip.at = whole.network;
    wv_esp_set_span(packet, &ip, (struct wv_esp_span){0, size, 0});
    return wv_esp_join_ecn(packet, &ip, ecn);
}

/* One host may have several tunnels, which all share its quota. */
static uint32_t
sender_of(const struct wv_esp_job *job)
{
    uint32_t host = job->ends[0][1];

    /* One IPv6 host has a whole /64 to send from. */
    if (job->ip.ipv6)
        host = host * 31 + job->ends[1][1];
    return host * WV_ESP_HASH_MULTIPLIER;
}

uint32_t
wv_esp_reassemble(struct wv_esp *esp, struct wv_burst *burst,
                  struct wv_esp_reassembled *reassembled,
                  struct wv_esp_task *task)
{
    unsigned number = (unsigned)__builtin_ctzll(task->bit);
    struct wv_packet *packet = task->packet;
    struct wv_esp_job *job = &task->job;
    const struct fragment *conflict;
    struct datagram datagram;
    uint32_t tag, fault, size;

    if (!burst->pending || !burst->split || !wv_esp_may_be_esp(esp, job))
        return 0;
    tag = wv_fragment_tag(packet, &job->ip, 1);
    if (wv_esp_is_other_udp(esp, burst->worker, packet, job, tag)) {
        gather(&datagram, esp, burst, task, sender_of(job), tag);
        for (unsigned i = 1; i < datagram.count; i++)
            wv_pending_release_one(burst->pending,
                                   datagram.fragments[i].waiting);
        return 0;
    }
    if ((fault = wv_esp_check_fragment(packet, &job->ip)))
        return fault;
    gather(&datagram, esp, burst, task, sender_of(job), tag);
    /* The network may duplicate a fragment, and that need not cost the packet
     * (RFC 8200, 4.5). */
    if ((conflict = find_conflict(&datagram)))
        return is_duplicate(datagram.fragments, conflict)
                   ? WV_REASON_ESP_OVERLAP
                   : settle(&datagram, burst, WV_REASON_ESP_OVERLAP);
    if (!(size = whole_size(&datagram)))
        return wv_pending_add_fragment(burst->pending, burst->worker, packet,
                                       sender_of(job), tag,
                                       burst->tasks[number].note)
                   ? WV_QUEUED
                   : WV_REASON_NO_ROOM;
    reassembled->tasks |= task->bit;
    reassembled->of_task[number].as_it_came = *packet;
    fault = join(&datagram, size, burst->split,
                 &reassembled->of_task[number].longest);
    if (fault)
        return settle(&datagram, burst, fault);
    settle(&datagram, burst, WV_REASON_ESP_REASSEMBLED);
    return wv_esp_read(esp, packet, job, 1);
}

/* Linux encrypts its own datagrams whole, however long, so what was inside may
 * fit no link. As in netfilter, the fragments that came show what does fit. */
static void
fragment_again(struct wv_esp *esp, struct wv_burst *burst, uint64_t bit,
               uint32_t longest)
{
    struct wv_packet *packet = &wv_first_task(burst->tasks, bit)->packet, part;
    uint32_t mtu = longest > ETHERNET_MTU ? longest : ETHERNET_MTU;
    struct wv_fragmenter fragmenter;
    struct wv_esp_job job;
    struct wv_ip ip;

    if (packet->size - packet->network <= mtu ||
        wv_esp_read(esp, packet, &job, 1) ||
        !wv_esp_may_fragment(packet, &job.ip))
        return;
    fragmenter = wv_fragmenter(burst, bit, &job.ip, mtu);
    while (wv_next_fragment(&fragmenter, &part, &ip))
        wv_keep_fragment(&fragmenter, &part);
}

void
wv_esp_end_reassembly(struct wv_esp *esp, struct wv_burst *burst,
                      struct wv_esp_reassembled *reassembled)
{
    for (uint64_t rest = reassembled->tasks; rest; rest &= rest - 1) {
        unsigned number = (unsigned)__builtin_ctzll(rest);
        struct wv_packet *whole = &burst->tasks[number].packet;
        struct wv_packet own = reassembled->of_task[number].as_it_came;
        uint64_t bit = rest & -rest;

        if (burst->egress[WV_INSIDE] & bit) {
            fragment_again(esp, burst, bit,
                           reassembled->of_task[number].longest);
            wv_shrink_tail(&own, own.size);
            own.ethertype = whole->ethertype;
            if (wv_grow_tail(&own, whole->size)) {
                memcpy(own.data, whole->data, whole->size);
            } else {
                burst->egress[WV_INSIDE] &= ~bit;
                wv_decide(burst, bit, wv_verdict(WV_REASON_NO_ROOM, 0));
            }
        }
        *whole = own;
    }
    reassembled->tasks = 0;
}
