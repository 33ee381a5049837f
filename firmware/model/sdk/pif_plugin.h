/* SPDX-License-Identifier: Apache-2.0
 *
 * Stands in for the header that nfp4build generates from p4/headers.p4. On a
 * big-endian machine each structure has its header's layout on the wire. */
#ifndef WV_SDK_PIF_PLUGIN_H
#define WV_SDK_PIF_PLUGIN_H

#include <nfp.h>

#include "../../../p4/modules.h"

typedef struct {
    unsigned int destination0, destination1 : 16, source0 : 16, source1;
    unsigned int ethertype : 16;
} PIF_PLUGIN_ethernet_T;

typedef struct {
    unsigned int tag : 16, ethertype : 16;
} PIF_PLUGIN_outer_vlan_T;
typedef PIF_PLUGIN_outer_vlan_T PIF_PLUGIN_inner_vlan_T;

typedef struct {
    unsigned int version_ihl : 8, service : 8, length : 16;
    unsigned int identification : 16, fragment : 16;
    unsigned int ttl : 8, protocol : 8, checksum : 16;
    unsigned int source, destination;
} PIF_PLUGIN_ipv4_T;

typedef struct {
    unsigned int version_class_label;
    unsigned int length : 16, next_header : 8, hop_limit : 8;
    unsigned int source0, source1, source2, source3;
    unsigned int destination0, destination1, destination2, destination3;
} PIF_PLUGIN_ipv6_T;

typedef struct {
    unsigned int source_port : 16, destination_port : 16;
    unsigned int sequence, acknowledgement;
    unsigned int flags : 16, window : 16;
    unsigned int checksum : 16, urgent : 16;
} PIF_PLUGIN_tcp_T;

typedef struct {
    unsigned int source_port : 16, destination_port : 16;
    unsigned int length : 16, checksum : 16;
} PIF_PLUGIN_udp_T;

#define WV_SDK_FIELD(name, bits) unsigned int name : bits;
#define WV_SDK_TYPE(name, value, FIELDS)                                      \
    typedef struct {                                                          \
        FIELDS(WV_SDK_FIELD)                                                  \
    } PIF_PLUGIN_##name##_T;
WV_MODULE_HEADERS(WV_SDK_TYPE)

/* Every header, in the form of p4/modules.h. Only the names are used. */
#define WV_SDK_HEADERS(X)                                                     \
    X(ipv4, 0, 0)                                                             \
    X(ipv6, 0, 0)                                                             \
    X(tcp, 0, 0)                                                              \
    X(udp, 0, 0)                                                              \
    WV_MODULE_HEADERS(X)                                                      \
    X(ethernet, 0, 0)                                                         \
    X(outer_vlan, 0, 0)                                                       \
    X(inner_vlan, 0, 0)

#define WV_SDK_VALID(name, value, FIELDS) unsigned int has_##name : 1;
#define WV_SDK_MEMBER(name, value, FIELDS) PIF_PLUGIN_##name##_T name;
struct wv_sdk_headers {
    WV_SDK_HEADERS(WV_SDK_VALID)
    uint32_t inbound, ethertype, network, egress;
    WV_SDK_HEADERS(WV_SDK_MEMBER)
#ifdef WV_PAPER
    uint32_t pool, in[4], out[4];
#endif
};

#define EXTRACTED_HEADERS_T WV_LMEM struct wv_sdk_headers
#define MATCH_DATA_T void

/* The real values are not public. Arbitrary ones catch code that assumes 0
 * or 1. */
#define PIF_PLUGIN_RETURN_FORWARD 71
#define PIF_PLUGIN_RETURN_DROP 72

#define WV_SDK_INLINE static __inline__ __attribute__((always_inline, unused))
#define WV_SDK_ACCESSORS(name, value, FIELDS)                                 \
    WV_SDK_INLINE int pif_plugin_hdr_##name##_present(                        \
        EXTRACTED_HEADERS_T *headers)                                         \
    {                                                                         \
        return headers->has_##name;                                           \
    }                                                                         \
    WV_SDK_INLINE PIF_PLUGIN_##name##_T *pif_plugin_hdr_get_##name(           \
        EXTRACTED_HEADERS_T *headers)                                         \
    {                                                                         \
        return (PIF_PLUGIN_##name##_T *)(size_t)&headers->name;               \
    }
WV_SDK_HEADERS(WV_SDK_ACCESSORS)

#define pif_plugin_meta_get__wv__inbound(headers) ((headers)->inbound)
#define pif_plugin_meta_get__wv__ethertype(headers) ((headers)->ethertype)
#define pif_plugin_meta_get__wv__network(headers) ((headers)->network)
#define pif_plugin_meta_set__wv__egress(headers, value)                       \
    ((headers)->egress = (value))

#ifdef WV_PAPER
/* The metadata of the programs in p4/paper. */
#define pif_plugin_meta_get__flow__inbound(headers) ((headers)->inbound)
#define pif_plugin_meta_get__flow__pool(headers) ((headers)->pool)
#define pif_plugin_meta_get__block__in0(headers) ((headers)->in[0])
#define pif_plugin_meta_get__block__in1(headers) ((headers)->in[1])
#define pif_plugin_meta_get__block__in2(headers) ((headers)->in[2])
#define pif_plugin_meta_get__block__in3(headers) ((headers)->in[3])
#define pif_plugin_meta_set__block__out0(headers, v) ((headers)->out[0] = (v))
#define pif_plugin_meta_set__block__out1(headers, v) ((headers)->out[1] = (v))
#define pif_plugin_meta_set__block__out2(headers, v) ((headers)->out[2] = (v))
#define pif_plugin_meta_set__block__out3(headers, v) ((headers)->out[3] = (v))
#endif

int pif_plugin_wv_pipeline(EXTRACTED_HEADERS_T *headers, MATCH_DATA_T *data);

#endif
