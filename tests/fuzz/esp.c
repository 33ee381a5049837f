/* SPDX-License-Identifier: Apache-2.0
 *
 * Input: a byte that chooses the snapshot, then frames.h's frames. They arrive
 * at one gateway, and what it seals goes on to the other, which has the other
 * cipher engine. The null suite lets the fuzzer write what a tunnel carries.
 */
#include "box.h"
#include "oracle.h"

#define TUNNEL_PORT 4500

static struct box near, far;

/* Each gateway's networks. The second pair of snapshots has routes. */
static const char *const networks[2][2] = {{"10.1.0.0/16", "fd00:1::/32"},
                                           {"10.2.0.0/16", "fd00:2::/32"}};
static unsigned side;
static bool is_routed;
static const struct frame *burst; /* The first frame of the last one. */

/* From one gateway's networks to the other's, and not neighbour discovery. */
static bool
is_protected(struct bytes frame, unsigned from)
{
    struct datagram ip;

    return read_ethernet(frame, &ip) &&
           is_in(networks[from][ip.ipv6], frame.at + ip.address[SOURCE],
                 ip.address_size) &&
           is_in(networks[!from][ip.ipv6], frame.at + ip.address[DESTINATION],
                 ip.address_size) &&
           !(ip.ipv6 && icmp_type(frame, &ip) >= 133 &&
             icmp_type(frame, &ip) <= 136 && frame.at[ip.at + 7] == 255);
}

/* Where ESP's header is, in a packet to a gateway; or 0. */
static size_t
esp_at(struct bytes frame)
{
    struct datagram ip;

    if (!read_ethernet(frame, &ip) ||
        !is_in(ip.ipv6 ? "2001:db8:e::/64" : "192.0.2.0/24",
               frame.at + ip.address[DESTINATION], ip.address_size))
        return 0;
    if (ip.protocol == IPPROTO_UDP &&
        field(frame, ip.transport + 2, 2) == TUNNEL_PORT)
        return ip.transport + 8;
    return ip.protocol == IPPROTO_ESP ? ip.transport : 0;
}

/* snapshots.py gives the null suite the SPIs that have this bit. */
static bool
is_null_suite(struct bytes frame)
{
    return field(frame, esp_at(frame), 4) & 0x1000;
}

/* Routes change the MAC addresses and the TTL. */
static void
check_restored(struct bytes came, struct bytes opened)
{
    struct datagram ip;
    size_t from;

    read_ethernet(came, &ip);
    from = is_routed ? ip.address[SOURCE] : 0;
    CHECK(opened.size == (ip.end == ip.at ? came.size : ip.end));
    CHECK(!memcmp(opened.at + from, came.at + from, opened.size - from));
}

/* It must carry the packet's data from `from` on. Returns where it ends. */
static size_t
check_fragment(struct bytes came, const struct frame *opened, size_t from)
{
    struct datagram whole, part;
    size_t size;

    read_ethernet(came, &whole);
    CHECK(opened->egress && read_ethernet(opened->left, &part));
    size = part.end - part.transport;
    CHECK((field(opened->left, part.at + 6, 2) & 0x1fff) ==
          (field(came, whole.at + 6, 2) & 0x1fff) + from / 8);
    CHECK(whole.transport + from + size <= came.size &&
          !memcmp(opened->left.at + part.transport,
                  came.at + whole.transport + from, size));
    return from + size;
}

/* The far gateway has opened the last part, and now gets the earlier ones. */
static void
check_split(const struct frame *frame, const struct wv_parts *parts,
            const struct frame *last)
{
    struct datagram whole, outer;
    size_t done = 0;

    read_ethernet(frame->came, &whole);
    read_ethernet(frame->left, &outer);
    CHECK(!whole.ipv6 && !(frame->came.at[whole.at + 6] & 0x40));
    for (uint32_t i = 0; i < parts->count; i++) {
        uint8_t *bytes = exact_buffer(outer.at + parts->size);
        struct frame part = frame_of(bytes, outer.at + parts->size);

        memcpy(bytes, frame->left.at, outer.at);
        memcpy(bytes + outer.at, wv_part(parts, i), parts->size);
        CHECK(esp_at(part.came) && !is_protected(part.came, side));
        box_send(&far, &part, 1, WV_OUTSIDE);
        done = check_fragment(frame->came, &part, done);
        free_frames(&part, 1);
        free(bytes);
    }
    CHECK(whole.transport + check_fragment(frame->came, last, done) ==
          (whole.end == whole.at ? frame->came.size : whole.end));
}

/* Only the first of ESP's fragments has the SPI. */
static bool
may_be_null_suite(struct bytes frame)
{
    struct datagram ip;

    return (read_ethernet(frame, &ip) && ip.is_later &&
            is_in(ip.ipv6 ? "2001:db8:e::/64" : "192.0.2.0/24",
                  frame.at + ip.address[DESTINATION], ip.address_size)) ||
           (esp_at(frame) && is_null_suite(frame));
}

/* The far gateway gets a spoilt copy, the packet, and a replay of it. */
static void
check_sealed(const struct frame *frame)
{
    struct bytes sealed = frame->left;
    size_t at = esp_at(sealed);
    uint8_t *spoilt = exact_copy(sealed.at, sealed.size);
    struct frame copies[] = {frame_of(spoilt, sealed.size),
                             frame_of(sealed.at, sealed.size),
                             frame_of(sealed.at, sealed.size)};
    bool is_null = is_null_suite(sealed);
    struct datagram ip;

    read_ethernet(frame->came, &ip);
    CHECK(at && !is_protected(sealed, side));
    CHECK(is_null || !memmem(sealed.at + at, sealed.size - at,
                             frame->came.at + ip.at, 20));
    /* Past the SPI, which could name the null suite's SA instead. */
    spoilt[at + 4 + frame->choice * 37 % (sealed.size - at - 4)] ^=
        1 << frame->choice % 8;
    box_send(&far, copies + is_null, COUNT_OF(copies) - is_null, WV_OUTSIDE);
    CHECK(!copies[0].egress && !copies[2].egress);
    if (!copies[1].egress)
        CHECK(is_routed && frame->came.at[ip.at + (ip.ipv6 ? 7 : 8)] == 2);
    else if (frame->egress & EGRESS_SPLIT)
        check_split(frame, &near.split.of_task[frame - burst], &copies[1]);
    else
        check_restored(frame->came, copies[1].left);
    free_frames(copies, COUNT_OF(copies));
    free(spoilt);
}

/* A pool's packet that no policy takes goes on to LISPP. */
static void
check_bypassed(const struct frame *frame)
{
    struct datagram ip;

    if (read_ethernet(frame->came, &ip) && !is_icmp_error(frame->came, &ip) &&
        is_in("2001:db8:1::/48", frame->came.at + ip.address[SOURCE],
              ip.address_size))
        CHECK(memcmp(frame->came.at + ip.address[SOURCE],
                     frame->left.at + ip.address[SOURCE], 16) != 0);
}

static void
check(const struct frame *frame)
{
    uint32_t ports = frame->egress & ~(EGRESS_REPLY | EGRESS_SPLIT);

    if (frame->flags & INBOUND) {
        CHECK(ports == 1u << WV_INSIDE);
        CHECK(!is_protected(frame->left, !side) ||
              may_be_null_suite(frame->came));
    } else if (frame->egress & EGRESS_REPLY) {
        CHECK(ports == 1u << WV_INSIDE);
    } else if (is_protected(frame->came, side)) {
        check_sealed(frame);
    } else {
        CHECK(!is_protected(frame->left, side));
        check_bypassed(frame);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct frame frames[MAX_FRAMES];
    struct bytes input = {data, size};
    unsigned snapshot = (unsigned)take_number(&input, 1);
    unsigned total = take_frames(input, frames);

    side = snapshot & 1;
    is_routed = snapshot & 2;
    box_start(&near, fresh_device(snapshot), 0);
    box_start(&far, fresh_device(snapshot ^ 1), 0);
    near.worker.is_alone = snapshot & 4;
    for (unsigned at = 0, count; at < total; at += count) {
        count = burst_size(frames + at, total - at);
        burst = frames + at;
        box_send(&near, frames + at, count, frames[at].flags & INBOUND);
        for (unsigned i = 0; i < near.left_count; i++)
            check(near.left[i]);
    }
    box_stop(&near);
    box_stop(&far);
    free_frames(frames, total);
    return 0;
}
