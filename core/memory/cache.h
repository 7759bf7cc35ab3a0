/* A thread-safe cache that is bounded in bytes. What is in use is never dropped; of the rest, the
 * least recently used goes first. */
#ifndef EBB_CORE_MEMORY_CACHE_H
#define EBB_CORE_MEMORY_CACHE_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of whatever is cached. */
typedef struct ebb_cache_entry {
    const void *key;
    size_t key_bytes;
    uint64_t bytes;        /* against the budget */
    uint64_t ledger_bytes; /* the part of them that the ledger counts */
    const void *owner;
    void (*destroy)(struct ebb_cache_entry *entry); /* called with the cache locked */

    /* The cache's own. */
    uint64_t hash;
    size_t users;
    struct ebb_cache_entry *below[2]; /* in its bucket */
    struct ebb_cache_entry *older;    /* among the idle ones */
    struct ebb_cache_entry *newer;
} ebb_cache_entry;

typedef struct ebb_cache {
    pthread_mutex_t lock;
    uint64_t budget;
    uint64_t bytes;
    ebb_cache_entry *oldest;
    ebb_cache_entry *newest;
    ebb_cache_entry *buckets[256];
} ebb_cache;

void ebb_cache_init(ebb_cache *cache, uint64_t budget);
/* Nothing may be in use. */
void ebb_cache_destroy(ebb_cache *cache);

/* An entry that is found, or added, is in use until it is released. */
ebb_cache_entry *ebb_cache_find(ebb_cache *cache, const void *key, size_t key_bytes);
void ebb_cache_add(ebb_cache *cache, ebb_cache_entry *entry);
void ebb_cache_release(ebb_cache *cache, ebb_cache_entry *entry);

/* Drops the idle entries of an owner, or all idle entries if it is NULL, and returns their
 * `ledger_bytes`. */
uint64_t ebb_cache_drop(ebb_cache *cache, const void *owner);

/* A negative change takes effect at the next release. */
void ebb_cache_add_budget(ebb_cache *cache, int64_t change);

#endif
