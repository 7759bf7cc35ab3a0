/* A hash table from names to pointers. A name belongs to an owner, so that one table serves every
 * scope of a model. It lives in a region, and does not copy its keys. */
#ifndef EBB_FORMATS_TABLE_H
#define EBB_FORMATS_TABLE_H

#include "core/memory/region.h"
#include "formats/bytes.h"

/* Starts as (ebb_table){.region = region}. */
typedef struct ebb_table {
    ebb_region *region;
    struct ebb_table_entry **buckets;
    size_t bucket_count;
    size_t count;
} ebb_table;

/* NULL if it is not there. */
void *ebb_table_find(const ebb_table *table, const void *owner, ebb_bytes name);
/* For a name that is not there yet: a zeroed value of `size` bytes, or NULL for lack of memory. */
void *ebb_table_add(ebb_table *table, const void *owner, ebb_bytes name, size_t size,
                    ebb_error *error);

#endif
