#include "core/memory/cache.h"

#include <string.h>

#include "core/base/text.h"

/* A bucket is a binary tree that the hash's further bits lead through, so a model with a plan for
 * each of many stages is not slow, and the table need never grow. */
typedef struct descent {
    ebb_cache_entry **link;
    uint64_t turns;
} descent;

static descent enter_bucket(ebb_cache *cache, uint64_t hash) {
    const size_t count = EBB_COUNT_OF(cache->buckets);
    return (descent){&cache->buckets[hash % count], hash / count};
}

static void descend(descent *at) {
    *at = (descent){&(*at->link)->below[at->turns & 1], at->turns >> 1};
}

/* Any leaf below it can take its place. */
static void leave_bucket(ebb_cache *cache, ebb_cache_entry *entry) {
    descent at = enter_bucket(cache, entry->hash);
    while (*at.link != entry) {
        descend(&at);
    }
    ebb_cache_entry **last = at.link;
    while ((*last)->below[0] || (*last)->below[1]) {
        last = &(*last)->below[(*last)->below[0] ? 0 : 1];
    }
    ebb_cache_entry *leaf = *last;
    *last = NULL;
    if (leaf != entry) {
        memcpy(leaf->below, entry->below, sizeof leaf->below);
        *at.link = leaf;
    }
}

static void leave_idle_list(ebb_cache *cache, ebb_cache_entry *entry) {
    *(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
}

static void evict(ebb_cache *cache, ebb_cache_entry *entry) {
    leave_idle_list(cache, entry);
    leave_bucket(cache, entry);
    cache->bytes -= entry->bytes;
    entry->destroy(entry);
}

void ebb_cache_init(ebb_cache *cache, uint64_t budget) {
    *cache = (ebb_cache){.budget = budget};
    pthread_mutex_init(&cache->lock, NULL);
}

void ebb_cache_destroy(ebb_cache *cache) {
    ebb_cache_drop(cache, NULL);
    pthread_mutex_destroy(&cache->lock);
}

ebb_cache_entry *ebb_cache_find(ebb_cache *cache, const void *key, size_t key_bytes) {
    const uint64_t hash = ebb_hash_bytes(key, key_bytes);
    pthread_mutex_lock(&cache->lock);
    descent at = enter_bucket(cache, hash);
    ebb_cache_entry *entry = *at.link;
    while (entry && (entry->hash != hash || entry->key_bytes != key_bytes ||
                     memcmp(entry->key, key, key_bytes) != 0)) {
        descend(&at);
        entry = *at.link;
    }
    if (entry && entry->users++ == 0) {
        leave_idle_list(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

/* Two threads may each add the same key. One entry is then not found, and ages out. */
void ebb_cache_add(ebb_cache *cache, ebb_cache_entry *entry) {
    entry->hash = ebb_hash_bytes(entry->key, entry->key_bytes);
    entry->users = 1;
    pthread_mutex_lock(&cache->lock);
    descent at = enter_bucket(cache, entry->hash);
    while (*at.link) {
        descend(&at);
    }
    entry->below[0] = entry->below[1] = NULL;
    *at.link = entry;
    cache->bytes += entry->bytes;
    pthread_mutex_unlock(&cache->lock);
}

/* Evicting here and not when adding lets a model whose entries exceed the budget still find some
 * of them on its next run. */
void ebb_cache_release(ebb_cache *cache, ebb_cache_entry *entry) {
    pthread_mutex_lock(&cache->lock);
    if (--entry->users == 0) {
        entry->older = cache->newest;
        entry->newer = NULL;
        *(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
        cache->newest = entry;
    }
    while (cache->bytes > cache->budget && cache->oldest) {
        evict(cache, cache->oldest);
    }
    pthread_mutex_unlock(&cache->lock);
}

uint64_t ebb_cache_drop(ebb_cache *cache, const void *owner) {
    uint64_t freed = 0;
    pthread_mutex_lock(&cache->lock);
    for (ebb_cache_entry *entry = cache->oldest, *newer; entry; entry = newer) {
        newer = entry->newer;
        if (!owner || entry->owner == owner) {
            freed += entry->ledger_bytes;
            evict(cache, entry);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return freed;
}

void ebb_cache_add_budget(ebb_cache *cache, int64_t change) {
    pthread_mutex_lock(&cache->lock);
    cache->budget += (uint64_t)change;
    pthread_mutex_unlock(&cache->lock);
}
