/* SPDX-License-Identifier: Apache-2.0
 *
 * GCM takes a packet at a time. HMAC goes through the job manager, which
 * hashes a burst's packets side by side. */
#include <cpuid.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <intel-ipsec-mb.h>

#include "native.h"

#define NONCE_SIZE 12
/* Keys are fetched this many packets before their turn. */
#define LOOKAHEAD 3
#define CACHE_LINE 64
#define ROUND_KEYS_SIZE 256 /* In whole lines. */

/* Loaded on first use, so that it costs nothing to start without tunnels. */
static struct {
    __typeof__(alloc_mb_mgr) *allocate;
    __typeof__(init_mb_mgr_auto) *initialise;
    IMB_MGR *manager; /* Only for its functions that keep no state. */
    aes_gcm_enc_dec_t gcm[2][3]; /* By direction and key size. */
} library;

static __thread IMB_MGR *job_manager;

static IMB_MGR *
new_manager(void)
{
    IMB_MGR *manager = library.allocate(0);

    if (manager)
        library.initialise(manager, NULL);
    return manager;
}

static void
load_library(void)
{
    char name[32];
    IMB_MGR *manager;
    void *handle;

    snprintf(name, sizeof(name), "libIPSec_MB.so.%d", IMB_VERSION_NUM >> 16);
    handle = dlopen(name, RTLD_NOW);
    if (!handle)
        return;
    library.allocate = dlsym(handle, "alloc_mb_mgr");
    library.initialise = dlsym(handle, "init_mb_mgr_auto");
    manager = library.allocate && library.initialise ? new_manager() : NULL;
    if (!manager || !manager->gcm128_enc)
        return;
    library.gcm[0][0] = manager->gcm128_enc;
    library.gcm[0][1] = manager->gcm192_enc;
    library.gcm[0][2] = manager->gcm256_enc;
    library.gcm[1][0] = manager->gcm128_dec;
    library.gcm[1][1] = manager->gcm192_dec;
    library.gcm[1][2] = manager->gcm256_dec;
    library.manager = manager;
}

static bool
has_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_library);
    return library.manager;
}

/* The software NIC calls this just before it loses the right to open files. */
void
wv_load_libraries(void)
{
    has_library();
}

uint32_t
wv_esp_native_key_words(void)
{
    unsigned a, b, c = 0, d;

    if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("pclmul"))
        return 0;
    /* Only the library's VAES code keeps more than 16 powers of the hash
     * key. */
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    return c & bit_VAES ? sizeof(struct gcm_key_data) / 4 : WV_ESP_KEYS_WORDS;
}

bool
wv_esp_native_keys(struct wv_esp_sa *sa, const uint8_t *key, size_t room)
{
    struct gcm_key_data keys = {0};
    const uint32_t *words = (const uint32_t *)&keys;
    size_t used = sizeof(keys) / 4;

    if (!has_library())
        return false;
    /* AES's round keys and HMAC's states are the same in both forms. */
    if (sa->suite != WV_ESP_SUITE_GCM)
        return true;
    if (sa->aes_rounds == 10)
        IMB_AES128_GCM_PRE(library.manager, key, &keys);
    else if (sa->aes_rounds == 12)
        IMB_AES192_GCM_PRE(library.manager, key, &keys);
    else
        IMB_AES256_GCM_PRE(library.manager, key, &keys);
    while (used && !words[used - 1])
        used--;
    if (used <= room) {
        memcpy(sa + 1, &keys,
               4 * room < sizeof(keys) ? 4 * room : sizeof(keys));
        sa->key_words = (uint32_t)used;
    }
    explicit_bzero(&keys, sizeof(keys));
    return used <= room;
}

/* In constant time. */
static inline bool
icvs_match(const uint8_t *a, const uint8_t *b, size_t size)
{
    uint64_t first[2], second[2];

    memcpy(&first[0], a, 8);
    memcpy(&first[1], a + size - 8, 8);
    memcpy(&second[0], b, 8);
    memcpy(&second[1], b + size - 8, 8);
    return !((first[0] ^ second[0]) | (first[1] ^ second[1]));
}

static inline void
make_nonce(uint8_t *nonce, const struct wv_esp_sa *sa, const uint8_t *header)
{
    uint32_t salt = __builtin_bswap32(sa->salt);

    memcpy(nonce, &salt, sizeof(salt));
    memcpy(nonce + sizeof(salt), header + WV_ESP_HEADER_SIZE, WV_ESP_IV_SIZE);
}

/* What must stay put while the library works on a packet. */
struct scratch {
    uint8_t nonce[16];
    uint32_t extended_header[4];
    uint8_t icv[WV_ESP_MAX_ICV_SIZE], received_icv[WV_ESP_MAX_ICV_SIZE];
};

static inline void
prepare(struct scratch *scratch, const struct wv_esp_sa *sa,
        const struct wv_esp_task *task)
{
    const struct wv_esp_job *job = &task->job;

    make_nonce(scratch->nonce, sa, task->packet->data + job->at);
    if (job->flags & WV_ESP_FLAG_ESN) {
        scratch->extended_header[0] = __builtin_bswap32(sa->spi);
        scratch->extended_header[1] = __builtin_bswap32(job->sequence[1]);
        scratch->extended_header[2] = __builtin_bswap32(job->sequence[0]);
    }
}

static inline void
run_gcm(const struct wv_esp_sa *sa, struct wv_esp_task *task,
        struct scratch *scratch, uint32_t inbound)
{
    const struct wv_esp_job *job = &task->job;
    const uint8_t *header = task->packet->data + job->at;
    uint8_t *payload =
        task->packet->data + job->at + WV_ESP_HEADER_SIZE + WV_ESP_IV_SIZE;
    uint8_t *icv = payload + job->size;
    bool extended = job->flags & WV_ESP_FLAG_ESN;
    struct gcm_context_data context;

    library.gcm[inbound][(sa->aes_rounds - 10) / 2](
        (const struct gcm_key_data *)(sa + 1), &context, payload, payload,
        job->size, scratch->nonce,
        extended ? (const uint8_t *)scratch->extended_header : header,
        WV_ESP_HEADER_SIZE + 4 * extended, inbound ? scratch->icv : icv,
        WV_ESP_MAX_ICV_SIZE);
    if (inbound)
        task->is_authentic =
            icvs_match(icv, scratch->icv, WV_ESP_MAX_ICV_SIZE);
}

static void
finish_job(const IMB_JOB *done)
{
    struct wv_esp_task *task = done->user_data;
    const struct scratch *scratch = done->user_data2;

    /* A job fails only through a bug here, and then clear text must not be
     * sent. */
    if (done->status != IMB_STATUS_COMPLETED)
        abort();
    if (done->cipher_direction == IMB_DIR_DECRYPT)
        task->is_authentic = icvs_match(scratch->icv, scratch->received_icv,
                                        done->auth_tag_output_len_in_bytes);
    else
        memcpy(done->dst + task->job.size, scratch->icv,
               done->auth_tag_output_len_in_bytes);
}

static void
submit_hmac(const struct wv_esp_sa *sa, struct wv_esp_task *task,
            struct scratch *scratch, uint32_t inbound)
{
    const struct wv_esp_keys *keys = (const struct wv_esp_keys *)(sa + 1);
    const struct wv_esp_job *job = &task->job;
    uint8_t *payload = task->packet->data + wv_esp_payload_at(job);
    uint32_t high_size = job->flags & WV_ESP_FLAG_ESN ? 4 : 0;
    IMB_JOB *next;

    if (!job_manager && !(job_manager = new_manager()))
        abort();
    /* The extended number's high half borrows the ICV's place. */
    memcpy(scratch->received_icv, payload + job->size,
           wv_esp_icv_size(job->suite));
    memcpy(payload + job->size, &scratch->extended_header[1], high_size);
    next = IMB_GET_NEXT_JOB(job_manager);
    next->cipher_mode = IMB_CIPHER_CNTR;
    next->cipher_direction = inbound ? IMB_DIR_DECRYPT : IMB_DIR_ENCRYPT;
    next->chain_order =
        inbound ? IMB_ORDER_HASH_CIPHER : IMB_ORDER_CIPHER_HASH;
    next->enc_keys = next->dec_keys = keys->round_keys;
    next->key_len_in_bytes = 4 * (uint64_t)(sa->aes_rounds - 6);
    next->iv = scratch->nonce;
    next->iv_len_in_bytes = NONCE_SIZE;
    next->src = task->packet->data;
    next->dst = payload;
    next->cipher_start_src_offset_in_bytes = wv_esp_payload_at(job);
    next->msg_len_to_cipher_in_bytes = job->size;
    next->hash_alg = job->suite == WV_ESP_SUITE_CTR_MD5
                         ? IMB_AUTH_MD5
                         : IMB_AUTH_HMAC_SHA_256;
    next->u.HMAC._hashed_auth_key_xor_ipad = (const uint8_t *)keys->hash;
    next->u.HMAC._hashed_auth_key_xor_opad = (const uint8_t *)(keys->hash + 8);
    next->hash_start_src_offset_in_bytes = job->at;
    next->msg_len_to_hash_in_bytes =
        WV_ESP_HEADER_SIZE + WV_ESP_IV_SIZE + job->size + high_size;
    next->auth_tag_output = scratch->icv;
    next->auth_tag_output_len_in_bytes = wv_esp_icv_size(job->suite);
    next->user_data = task;
    next->user_data2 = scratch;
    for (next = IMB_SUBMIT_JOB(job_manager); next;
         next = IMB_GET_COMPLETED_JOB(job_manager))
        finish_job(next);
}

/* The VAES code keeps 48 powers of the hash key, highest first. A packet reads
 * only the last few: one for each block, and one for the lengths. Unless this
 * is inlined, gcc sees no effect in it and drops the call. */
WV_INLINE void
prefetch_keys(const struct wv_esp *esp, const struct wv_esp_job *job)
{
    const struct wv_esp_sa *sa = (const void *)(esp->words + job->sa);
    const char *keys = (const char *)(sa + 1);
    size_t size = sizeof(uint32_t) * sa->key_words;
    size_t powers = 16 * (((size_t)job->size + 15) / 16 + 1);
    size_t at = 0;

    if (sa->key_words > WV_ESP_KEYS_WORDS && size > ROUND_KEYS_SIZE + powers) {
        for (; at < ROUND_KEYS_SIZE; at += CACHE_LINE)
            __builtin_prefetch(keys + at);
        at = (size - powers) & -(size_t)CACHE_LINE;
    }
    for (; at < size; at += CACHE_LINE)
        __builtin_prefetch(keys + at);
}

void
wv_esp_native_burst(struct wv_esp *esp, struct wv_esp_task **tasks,
                    unsigned count, uint32_t inbound)
{
    struct scratch scratch[WV_BURST_SIZE];
    bool has_jobs = false;
    const IMB_JOB *done;

    /* Keys are in the library's form only if the host's process could load
     * it. */
    if (!has_library())
        abort();
    for (unsigned i = 0; i < LOOKAHEAD && i < count; i++)
        prefetch_keys(esp, &tasks[i]->job);
    /* All nonces are written first, so that loading one does not stall on its
     * two stores. */
    for (unsigned i = 0; i < count; i++)
        prepare(&scratch[i], (const void *)(esp->words + tasks[i]->job.sa),
                tasks[i]);
    for (unsigned i = 0; i < count; i++) {
        const struct wv_esp_sa *sa =
            (const void *)(esp->words + tasks[i]->job.sa);

        if (i + LOOKAHEAD < count &&
            tasks[i + LOOKAHEAD]->job.sa != tasks[i]->job.sa)
            prefetch_keys(esp, &tasks[i + LOOKAHEAD]->job);
        if (WV_LIKELY(sa->suite == WV_ESP_SUITE_GCM)) {
            run_gcm(sa, tasks[i], &scratch[i], inbound);
        } else {
            submit_hmac(sa, tasks[i], &scratch[i], inbound);
            has_jobs = true;
        }
    }
    while (has_jobs && (done = IMB_FLUSH_JOB(job_manager)))
        finish_job(done);
}
