/* SPDX-License-Identifier: Apache-2.0
 *
 * What the LISPP paper's three implementations (its section 4.2) begin with:
 * their metadata, and the front end's parser and egress. They are written from
 * the paper's description; see docs/research/implementations.md. Assumption
 * `paper-subset`: the SDK takes the few forms that only these programs use.
 *
 * As in the paper, an image is built for its pools. The build defines two
 * lists, which call X for each pool, and for each of its AES round keys:
 *
 *   WV_POOLS(X)       X(pool, family, prefix, host_bits, even_tweak, odd_tweak)
 *   WV_ROUND_KEYS(X)  X(pool, round, column0, column1, column2, column3)
 *
 * `prefix` is the network's address without its host bits. A column has its
 * first byte lowest, as in microc/crypto/aes.h. */
#ifndef WV_PAPER_PROGRAM_P4
#define WV_PAPER_PROGRAM_P4

#include <core.p4>
#include <v1model.p4>

#include "../target.p4"

#include "../headers.p4"

/* What lasts from one of a frame's passes to the next. */
struct flow_t {
    WV_KEPT bit<32> inbound;
    WV_KEPT bit<32> pool; /* From 1, so 0 shows that the metadata was lost. */
    WV_KEPT bit<32> round; /* FF3-1's. It counts down to decrypt. */
    WV_KEPT bit<64> left;
    WV_KEPT bit<64> right;
}

/* A cipher's input and output, least significant word first. The compiler
 * folds constants across an extern, so P4 must never assign the output. */
struct block_t {
    bit<32> in0;
    bit<32> in1;
    bit<32> in2;
    bit<32> in3;
    bit<32> out0;
    bit<32> out1;
    bit<32> out2;
    bit<32> out3;
}

struct paper_metadata_t {
    flow_t flow;
    block_t block;
#ifdef WV_MORE_METADATA
    WV_MORE_METADATA
#endif
}

/* The shared parser and controls name their metadata's type. */
#define metadata_t paper_metadata_t

#include "../parser.p4"

#include "../egress.p4"

#define WV_DISCARD() { WV_MARK_TO_DROP(); exit; }

/* A frame from the wire has this `instance_type` on both targets. */
#define WV_IS_FIRST_PASS (standard_metadata.instance_type == 0)

#ifdef WV_BMV2
counter(1, CounterType.packets) passes;
#define WV_COUNT_PASS() passes.count(0)
#else
#define WV_COUNT_PASS()
#endif

#endif
