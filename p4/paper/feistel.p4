/* SPDX-License-Identifier: Apache-2.0
 *
 * FF3-1 in radix 2 (NIST SP 800-38G), less its AES. P4 has no loop, so the
 * halves wait in the metadata while the frame is resubmitted.
 *
 * Even rounds add a function of the right half to the left, and odd rounds the
 * other way about. FF3-1 reads each half least significant bit first, so the
 * value is reversed once before the rounds and once after them. */
#ifndef WV_PAPER_FEISTEL_P4
#define WV_PAPER_FEISTEL_P4

#include "endpoint.p4"

const bit<32> FF3_ROUNDS = 8;

/* With an odd width, the left half is the longer. */
#define LEFT_BITS(host_bits) ((host_bits + 17) / 2)
#define RIGHT_BITS(host_bits) ((host_bits + 16) / 2)
/* Where each half lies in the reversed value. */
#define LEFT_PLACE(host_bits) 127 - RIGHT_BITS(host_bits):112 - host_bits
#define RIGHT_PLACE(host_bits) 127:128 - RIGHT_BITS(host_bits)

#define SWAP_BITS(x, mask, n) x = ((x >> n) & mask) | ((x & mask) << n)
#define REVERSE_EACH_BYTE(word)                                               \
    SWAP_BITS(word, 0x55555555, 1);                                           \
    SWAP_BITS(word, 0x33333333, 2);                                           \
    SWAP_BITS(word, 0x0f0f0f0f, 4)
#define SWAPPED_BYTES(x, at)                                                  \
    x[at + 7:at] ++ x[at + 15:at + 8] ++ x[at + 23:at + 16] ++                \
        x[at + 31:at + 24]

/* It works in place. Given a variable for each word, p4c would substitute each
 * step into the next, and the program would be twice the size. */
control reverse(inout bit<128> value)
{
    apply {
        REVERSE_EACH_BYTE(value[31:0]);
        REVERSE_EACH_BYTE(value[63:32]);
        REVERSE_EACH_BYTE(value[95:64]);
        REVERSE_EACH_BYTE(value[127:96]);
        value = SWAPPED_BYTES(value, 0) ++ SWAPPED_BYTES(value, 32) ++
                SWAPPED_BYTES(value, 64) ++ SWAPPED_BYTES(value, 96);
    }
}

#define SPLIT(number, family, prefix, host_bits, even, odd)                   \
    if (flow.pool == number) {                                                \
        flow.left = (bit<64>)value[LEFT_PLACE(host_bits)];                    \
        flow.right = (bit<64>)value[RIGHT_PLACE(host_bits)];                  \
    }

/* A frame's first pass. */
control begin_rounds(in headers_t hdr, inout flow_t flow,
                     inout standard_metadata_t standard_metadata)
{
    apply {
        bit<128> value;

        admit.apply(hdr, flow, standard_metadata, value);
        reverse.apply(value);
        WV_POOLS(SPLIT)
        if (flow.inbound == 0) {
            flow.round = 0;
        } else {
            flow.round = FF3_ROUNDS - 1;
        }
    }
}

#define TWEAK(number, family, prefix, host_bits, even, odd)                   \
    if (flow.pool == number) {                                                \
        if (flow.round[0:0] == 0) {                                           \
            block.in3 = flow.round ^ even;                                    \
        } else {                                                              \
            block.in3 = flow.round ^ odd;                                     \
        }                                                                     \
    } else

/* Sets AES's input for this round. FF3-1 reverses its bytes, which leaves the
 * half in the first two columns. A frame that has lost its metadata would be
 * resubmitted for ever, so it is dropped. */
control begin_round(in flow_t flow, inout block_t block,
                    inout standard_metadata_t standard_metadata)
{
    apply {
        bit<64> half = flow.left;

        if (flow.round[0:0] == 0) {
            half = flow.right;
        }
        block.in0 = half[31:0];
        block.in1 = half[63:32];
        block.in2 = 0;
        WV_POOLS(TWEAK) WV_DISCARD()
    }
}

#define TRUNCATE(number, family, prefix, host_bits, even, odd)                \
    if (flow.pool == number) {                                                \
        flow.left = (bit<64>)flow.left[LEFT_BITS(host_bits) - 1:0];           \
        flow.right = (bit<64>)flow.right[RIGHT_BITS(host_bits) - 1:0];        \
    }

/* `low` and `high` are the first two columns of AES's output. */
control end_round(inout flow_t flow, in bit<32> low, in bit<32> high)
{
    apply {
        bit<64> addend = high ++ low;
        bit<32> next_round = flow.round + 1;

        if (flow.inbound != 0) {
            addend = 0 - addend;
            next_round = flow.round - 1;
        }
        if (flow.round[0:0] == 0) {
            flow.left = flow.left + addend;
        } else {
            flow.right = flow.right + addend;
        }
        WV_POOLS(TRUNCATE)
        flow.round = next_round;
    }
}

/* Counting down, the round wraps past 0. */
#define HAS_MORE_ROUNDS(flow) (flow.round < FF3_ROUNDS)

#define JOIN(number, family, prefix, host_bits, even, odd)                    \
    if (flow.pool == number) {                                                \
        value[LEFT_PLACE(host_bits)] = flow.left[LEFT_BITS(host_bits) - 1:0]; \
        value[RIGHT_PLACE(host_bits)] =                                       \
            flow.right[RIGHT_BITS(host_bits) - 1:0];                          \
    }

/* The end of a frame's last pass. */
control end_rounds(inout headers_t hdr, in flow_t flow,
                   inout standard_metadata_t standard_metadata)
{
    apply {
        bit<128> value = 0;

        WV_POOLS(JOIN)
        reverse.apply(value);
        deliver.apply(hdr, flow, standard_metadata, value);
    }
}

#endif
