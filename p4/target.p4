/* SPDX-License-Identifier: Apache-2.0
 *
 * The differences between the SDK's v1model and BMv2's, and build options. */
#ifndef WV_TARGET_P4
#define WV_TARGET_P4

#ifdef WV_BMV2
#define WV_MARK_TO_DROP() mark_to_drop(standard_metadata)
#define WV_MULTICAST_GROUP mcast_grp
/* BMv2 keeps only the marked metadata when it resubmits a frame. */
#define WV_KEPT @field_list(1)
#define WV_RESUBMIT() resubmit_preserving_field_list(1)
#else
#define WV_MARK_TO_DROP() mark_to_drop()
/* Assumption `multicast`: a group's number goes in the same field as a
 * port's. */
#define WV_MULTICAST_GROUP egress_spec
/* Assumption `resubmit`: it keeps the metadata that it is given. */
#define WV_KEPT
#define WV_RESUBMIT() resubmit(meta)
#endif

/* 1 if a module of the image chooses egress ports. The build sets it, and each
 * module's WV_WITH_ macro, from the table of modules. */
#ifndef WV_FANS_OUT
#define WV_FANS_OUT 0
#endif

/* The physical ports: inside, outside, and up to two more. Assumption
 * `port-numbers`: pN is N in `ingress_port` and `egress_spec`. */
#ifndef WV_PORTS
#define WV_PORTS 2
#define WV_PORT0 0
#define WV_PORT1 1
#endif

/* 1 if the operator has filter rules. */
#ifndef WV_FILTERS
#define WV_FILTERS 0
#endif

/* Assumption `mac-command`: 1 if the MAC reads a frame's first four bytes as
 * a command. */
#ifndef WV_MAC_COMMAND
#define WV_MAC_COMMAND 0
#endif

#endif
