#include "formats/table.h"

#include "core/base/text.h"

typedef struct ebb_table_entry {
    struct ebb_table_entry *next;
    const void *owner;
    ebb_bytes name;
    uint64_t hash;
    uint64_t value[];
} entry;

static uint64_t hash_of(const void *owner, ebb_bytes name) {
    const uint64_t hash = ebb_hash_bytes(&owner, sizeof owner) +
                          (name.size ? ebb_hash_bytes(name.data, name.size) : 0);
    return hash ^ (hash >> 32);
}

static void link_entry(ebb_table *table, entry *added) {
    entry **bucket = &table->buckets[added->hash & (table->bucket_count - 1)];
    added->next = *bucket;
    *bucket = added;
}

/* The old buckets stay in the region; together they are smaller than the new ones. */
static ebb_status grow(ebb_table *table, ebb_error *error) {
    const ebb_table old = *table;
    const size_t bucket_count = old.bucket_count ? old.bucket_count * 2 : 64;
    entry **buckets = ebb_region_allocate(table->region, bucket_count, sizeof *buckets, error);
    if (!buckets) {
        return EBB_ERROR_MEMORY;
    }
    table->buckets = buckets;
    table->bucket_count = bucket_count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (entry *moved = old.buckets[i], *next = NULL; moved; moved = next) {
            next = moved->next;
            link_entry(table, moved);
        }
    }
    return EBB_OK;
}

void *ebb_table_find(const ebb_table *table, const void *owner, ebb_bytes name) {
    if (table->count == 0) {
        return NULL;
    }
    const uint64_t hash = hash_of(owner, name);
    for (entry *at = table->buckets[hash & (table->bucket_count - 1)]; at; at = at->next) {
        if (at->hash == hash && at->owner == owner && ebb_bytes_equal(at->name, name)) {
            return at->value;
        }
    }
    return NULL;
}

void *ebb_table_add(ebb_table *table, const void *owner, ebb_bytes name, size_t size,
                    ebb_error *error) {
    if (table->count == table->bucket_count && grow(table, error) != EBB_OK) {
        return NULL;
    }
    entry *added = ebb_region_allocate(table->region, 1, sizeof *added + size, error);
    if (!added) {
        return NULL;
    }
    added->owner = owner;
    added->name = name;
    added->hash = hash_of(owner, name);
    link_entry(table, added);
    table->count++;
    return added->value;
}
