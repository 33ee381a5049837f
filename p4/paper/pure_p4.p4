/* SPDX-License-Identifier: Apache-2.0
 *
 * LISPP in pure P4 (the paper's section 4.2.1). A table can be applied only
 * once in a pass, and AES has five, so each of FF3-1's eight rounds takes
 *
 *    1 pass    to make AES's input, and add the first round key;
 *   36 passes  for AES's nine full rounds, a column in each;
 *   16 passes  for its last round, a byte in each;
 *    1 pass    to add the result to a half.
 *
 * tables/wireveil_tables/p4_rules.py fills the tables. */
#include "../target.p4"

/* The state's columns turn as they are used, so a pass always works on the
 * same fields. */
struct aes_t {
    WV_KEPT bit<32> round;
    WV_KEPT bit<32> bytes; /* Of this round's result, so far. */
    WV_KEPT bit<32> state0;
    WV_KEPT bit<32> state1;
    WV_KEPT bit<32> state2;
    WV_KEPT bit<32> state3;
    WV_KEPT bit<32> next0;
    WV_KEPT bit<32> next1;
    WV_KEPT bit<32> next2;
    WV_KEPT bit<32> next3;
}

/* The tables' keys: one column after ShiftRows. */
struct column_t {
    bit<8> row0;
    bit<8> row1;
    bit<8> row2;
    bit<8> row3;
}

#define WV_MORE_METADATA aes_t aes; column_t column;
#include "feistel.p4"

const bit<32> AES_ROUNDS = 10;

#define BYTE_TABLE(name, row)                                                 \
    table name {                                                              \
        key = { meta.column.row: exact; }                                     \
        actions = { mix; discard; }                                           \
        default_action = discard();                                           \
        size = 256;                                                           \
    }

#define ROUND_KEY(number, aes_round, column0, column1, column2, column3)      \
    if (meta.flow.pool == number && meta.aes.round == aes_round) {            \
        meta.aes.next0 = column0;                                             \
        meta.aes.next1 = column1;                                             \
        meta.aes.next2 = column2;                                             \
        meta.aes.next3 = column3;                                             \
    } else

control ingress(inout headers_t hdr, inout metadata_t meta,
                inout standard_metadata_t standard_metadata)
{
    action discard() WV_DISCARD()

    action mix(bit<32> word) {
        meta.aes.next0 = meta.aes.next0 ^ word;
    }

    BYTE_TABLE(t0, row0)
    BYTE_TABLE(t1, row1)
    BYTE_TABLE(t2, row2)
    BYTE_TABLE(t3, row3)
    BYTE_TABLE(s_box, row0)

    action turn(inout bit<32> a, inout bit<32> b, inout bit<32> c,
                inout bit<32> d) {
        bit<32> first = a;

        a = b;
        b = c;
        c = d;
        d = first;
    }

    apply {
        WV_COUNT_PASS();
        if (WV_IS_FIRST_PASS) {
            begin_rounds.apply(hdr, meta.flow, standard_metadata);
            meta.aes.round = 0;
            meta.aes.bytes = 0;
        } else if (meta.aes.round > AES_ROUNDS) {
            end_round.apply(meta.flow, meta.aes.state0, meta.aes.state1);
            meta.aes.round = 0;
        } else {
            /* A round's result starts as its key. */
            if (meta.aes.bytes == 0) {
                WV_ROUND_KEYS(ROUND_KEY) WV_DISCARD()
            }

            if (meta.aes.round == 0) {
                begin_round.apply(meta.flow, meta.block, standard_metadata);
                meta.aes.next0 = meta.aes.next0 ^ meta.block.in0;
                meta.aes.next1 = meta.aes.next1 ^ meta.block.in1;
                meta.aes.next2 = meta.aes.next2 ^ meta.block.in2;
                meta.aes.next3 = meta.aes.next3 ^ meta.block.in3;
                meta.aes.bytes = 16;
            } else {
                meta.column.row0 = meta.aes.state0[7:0];
                meta.column.row1 = meta.aes.state1[15:8];
                meta.column.row2 = meta.aes.state2[23:16];
                meta.column.row3 = meta.aes.state3[31:24];
                if (meta.aes.round < AES_ROUNDS) {
                    t0.apply();
                    t1.apply();
                    t2.apply();
                    t3.apply();
                    meta.aes.bytes = meta.aes.bytes + 4;
                } else {
                    if (meta.aes.bytes[1:0] == 1) {
                        meta.column.row0 = meta.column.row1;
                    } else if (meta.aes.bytes[1:0] == 2) {
                        meta.column.row0 = meta.column.row2;
                    } else if (meta.aes.bytes[1:0] == 3) {
                        meta.column.row0 = meta.column.row3;
                    }
                    /* It changes the lowest byte. Four rotations bring each
                     * byte there, and then back to its place. */
                    s_box.apply();
                    meta.aes.next0 =
                        meta.aes.next0[7:0] ++ meta.aes.next0[31:8];
                    meta.aes.bytes = meta.aes.bytes + 1;
                }
                if (meta.aes.bytes[1:0] == 0) {
                    turn(meta.aes.state0, meta.aes.state1, meta.aes.state2,
                         meta.aes.state3);
                    turn(meta.aes.next0, meta.aes.next1, meta.aes.next2,
                         meta.aes.next3);
                }
            }

            if (meta.aes.bytes == 16) {
                meta.aes.state0 = meta.aes.next0;
                meta.aes.state1 = meta.aes.next1;
                meta.aes.state2 = meta.aes.next2;
                meta.aes.state3 = meta.aes.next3;
                meta.aes.bytes = 0;
                meta.aes.round = meta.aes.round + 1;
            }
        }

        if (HAS_MORE_ROUNDS(meta.flow)) {
            WV_RESUBMIT();
        } else {
            end_rounds.apply(hdr, meta.flow, standard_metadata);
        }
    }
}

V1Switch(parse_frame(), verify_no_checksum(), ingress(), egress(),
         compute_no_checksum(), deparse_frame()) main;
