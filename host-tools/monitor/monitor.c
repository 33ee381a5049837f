/* SPDX-License-Identifier: Apache-2.0 */
#include "monitor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "huge_page.h"

/* How a feed's memory is divided, in sixteenths. */
enum { SHARE_OF_SETS = 8, SHARE_OF_FLOWS = 7, SHARE_OF_ASSEMBLIES = 1 };

/* Linux aligns a mapping to huge pages only if it is a whole number of them.
 */
#define FEED_WORKER_SIZE                                                      \
    ((sizeof(struct mon_feed_worker) + WV_HUGE_PAGE - 1) & -WV_HUGE_PAGE)

static size_t
share_of(const struct mon_policy *policy, unsigned sixteenths)
{
    return policy->memory / 16 * sixteenths;
}

static bool
take_settings(struct mon_span *settings, void *into, size_t size)
{
    struct mon_span bytes = mon_take(settings, size);

    if (!bytes.failed)
        memcpy(into, bytes.at, size);
    return !bytes.failed;
}

static bool
feed_init(struct mon_monitor *monitor, struct mon_feed *feed,
          struct mon_span *settings)
{
    struct mon_policy *policy = &feed->policy;

    if (!take_settings(settings, policy, sizeof(*policy)) || !policy->alpha ||
        policy->alpha > UINT16_MAX || policy->delegation > 128)
        return false;
    for (unsigned ipv6 = 0; ipv6 < 2; ipv6++) {
        size_t size = policy->range_count[ipv6] * sizeof(struct mon_range);

        feed->clients.count[ipv6] = policy->range_count[ipv6];
        feed->clients.ranges[ipv6] = malloc(size + 1);
        if (!feed->clients.ranges[ipv6] ||
            !take_settings(settings, feed->clients.ranges[ipv6], size))
            return false;
    }
    if (!mon_clients_index(&feed->clients))
        return false;
    if (policy->options & MON_COUNTS_DOMAINS && !monitor->suffixes &&
        !(monitor->suffixes = psl_latest(NULL)))
        return false;
    feed->secret = &monitor->secret;
    feed->suffixes = monitor->suffixes;
    feed->has_mirrors = monitor->settings.mirror_count != 0;
    feed->sets =
        mon_sets_new(policy->alpha, policy->window,
                     share_of(policy, SHARE_OF_SETS), monitor->workers > 1);
    return feed->sets != NULL;
}

static bool
feed_worker_init(struct mon_feed_worker **place, const struct mon_feed *feed,
                 unsigned workers)
{
    struct mon_feed_worker *feed_worker =
        mmap(NULL, FEED_WORKER_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (feed_worker == MAP_FAILED)
        return false;
    madvise(feed_worker, FEED_WORKER_SIZE, MADV_DONTDUMP);
    /* Its cache of pseudonyms is read all over. */
    if (!(feed->policy.options & MON_ONLY_REPORTS))
        madvise(feed_worker, FEED_WORKER_SIZE, MADV_HUGEPAGE);
    *place = feed_worker;
    feed_worker->feed = *feed;
    return mon_table_init(&feed_worker->flows,
                          share_of(&feed->policy, SHARE_OF_FLOWS) / workers,
                          sizeof(struct mon_flow), MON_CONNECTION_LIFE) &&
           mon_table_init(&feed_worker->assemblies,
                          share_of(&feed->policy, SHARE_OF_ASSEMBLIES) /
                              workers,
                          sizeof(struct mon_assembly), MON_BRIEF_LIFE) &&
           mon_crypto_init(&feed_worker->crypto) &&
           mon_cryptopan_init(&feed_worker->cryptopan);
}

static void
feed_worker_free(struct mon_feed_worker *feed_worker)
{
    if (!feed_worker)
        return;
    mon_table_free(&feed_worker->flows);
    mon_table_free(&feed_worker->assemblies);
    mon_crypto_free(&feed_worker->crypto);
    mon_cryptopan_free(&feed_worker->cryptopan);
    munmap(feed_worker, FEED_WORKER_SIZE);
}

static bool
monitor_init(struct mon_monitor *monitor, struct mon_span settings)
{
    struct mon_settings *head = &monitor->settings;

    if (!take_settings(&settings, head, sizeof(*head)) ||
        head->version != MON_SETTINGS_VERSION || !head->feed_count ||
        head->mirror_count > MON_MAX_MIRRORS ||
        RAND_bytes(monitor->secret.bytes, sizeof(monitor->secret)) != 1)
        return false;
    monitor->feeds = calloc(head->feed_count, sizeof(*monitor->feeds));
    monitor->feed_workers =
        calloc((size_t)head->feed_count * monitor->workers, sizeof(void *));
    if (!monitor->feeds || !monitor->feed_workers)
        return false;
    monitor->feed_count = head->feed_count;
    for (unsigned feed = 0; feed < monitor->feed_count; feed++) {
        if (!feed_init(monitor, &monitor->feeds[feed], &settings))
            return false;
        for (unsigned i = 0; i < monitor->workers; i++) {
            if (!feed_worker_init(
                    &monitor->feed_workers[feed * monitor->workers + i],
                    &monitor->feeds[feed], monitor->workers))
                return false;
        }
    }
    return settings.size == 0;
}

struct mon_monitor *
mon_monitor_new(struct mon_span settings, unsigned workers)
{
    struct mon_monitor *monitor = calloc(1, sizeof(*monitor));

    if (!monitor)
        return NULL;
    monitor->workers = workers;
    if (monitor_init(monitor, settings))
        return monitor;
    mon_monitor_free(monitor);
    return NULL;
}

void
mon_monitor_free(struct mon_monitor *monitor)
{
    if (!monitor)
        return;
    for (unsigned i = 0; i < monitor->feed_count; i++) {
        struct mon_feed *feed = &monitor->feeds[i];

        for (unsigned worker = 0; worker < monitor->workers; worker++)
            feed_worker_free(mon_feed_worker_of(monitor, i, worker));
        mon_sets_free(feed->sets);
        free(feed->clients.ranges[0]);
        free(feed->clients.ranges[1]);
        free(feed->clients.blocks);
        OPENSSL_cleanse(feed, sizeof(*feed));
    }
    psl_free(monitor->suffixes);
    free(monitor->feeds);
    free(monitor->feed_workers);
    free(monitor);
}

void
mon_monitor_make_resident(const struct mon_monitor *monitor, unsigned worker)
{
    for (unsigned feed = 0; feed < monitor->feed_count; feed++)
        madvise(mon_feed_worker_of(monitor, feed, worker), FEED_WORKER_SIZE,
                MADV_POPULATE_WRITE);
}

void
mon_monitor_report(const struct mon_monitor *monitor, FILE *out)
{
#define NAME_OF(name) #name,
    static const char *const names[] = {MON_COUNTERS(NAME_OF)};
#undef NAME_OF

    for (unsigned feed = 0; feed < monitor->feed_count; feed++) {
        fputs(feed ? ", " : "[", out);
        for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
            uint64_t total = 0;

            for (unsigned worker = 0; worker < monitor->workers; worker++)
                total += __atomic_load_n(
                    (uint64_t *)&mon_feed_worker_of(monitor, feed, worker)
                            ->counters +
                        i,
                    __ATOMIC_RELAXED);
            fprintf(out, "%s\"%s\": %" PRIu64, i ? ", " : "{", names[i],
                    total);
        }
        fputs("}", out);
    }
    fputs("]", out);
}
