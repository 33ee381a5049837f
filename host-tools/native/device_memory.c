/* SPDX-License-Identifier: Apache-2.0 */
#include "device_memory.h"

#include "engines/engines.h"
#include "esp/keys.h"

#define SYMBOL(name, member, copies, stride)                                  \
    {                                                                         \
        name, offsetof(struct wv_device, member),                             \
            sizeof(((struct wv_device *)0)->member), copies, stride           \
    }
#define WORKER_STRIDE sizeof(struct wv_worker_stats)
#define SHARED(name, words) SYMBOL("wv_" #name, name, 1, 0),
#define PER_WORKER(name, words)                                               \
    SYMBOL("wv_" #name, stats[0].name, WV_MAX_WORKERS, WORKER_STRIDE),

const struct wv_symbol *
wv_device_symbols(void)
{
    static const struct wv_symbol symbols[] = {
        SYMBOL("wv_control", control, 1, 0),
        SYMBOL("wv_stats", stats[0].stats, WV_MAX_WORKERS, WORKER_STRIDE),
        SYMBOL("wv_banks", banks, 1, 0),
        SYMBOL("wv_slots0", slots, 1, 0),
        WV_EACH_DEVICE_MEMORY(SHARED) WV_EACH_WORKER_MEMORY(PER_WORKER){0},
    };

    return symbols;
}

size_t
wv_device_size(void)
{
    return sizeof(struct wv_device);
}

void
wv_device_format(struct wv_device *device)
{
    device->control = (struct wv_control){
        .magic = WV_MAGIC,
        .layout_version = WV_LAYOUT_VERSION,
        .features = WV_MODULES | WV_MODULE_PARTS | WV_FEATURE_BASELINE |
                    WV_FEATURE_T_TABLE | WV_FEATURE_ROUND_TABLE |
                    (wv_vector_unit() ? WV_FEATURE_VECTOR : 0),
        .bank_words = WV_DEVICE_BANK_WORDS,
        .slot_words = {WV_DEVICE_SLOT_WORDS},
        .pin_words = sizeof(device->pins) / 4,
        .ports = WV_MAX_PORTS,
    };
    wv_esp_format(device);
}

void
wv_device_copy(void *to, const void *from, size_t size)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (((uintptr_t)to | (uintptr_t)from | size) % 8 == 0) {
        for (size_t i = 0; i < size / 8; i++)
            ((volatile uint64_t *)to)[i] =
                ((const volatile uint64_t *)from)[i];
    } else {
        for (size_t i = 0; i < size / 4; i++)
            ((volatile uint32_t *)to)[i] =
                ((const volatile uint32_t *)from)[i];
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void
wv_device_gather(void *to, const void *from, size_t size, size_t stride,
                 size_t count)
{
    for (size_t i = 0; i < count; i++)
        wv_device_copy((char *)to + i * size, (const char *)from + i * stride,
                       size);
}

size_t
wv_count_above(const uint32_t *words, size_t count, uint32_t bound)
{
    size_t above = 0;

    for (size_t i = 0; i < count; i++)
        above += words[i] > bound;
    return above;
}
