#include "core/graph/symbols.h"

#include "core/base/checked.h"
#include "core/graph/tensor.h"

/* floor((base * scale + offset) / divisor). A free symbol is its own base, times 1. */
typedef struct ebb_symbol {
    int64_t base;
    int64_t scale;
    int64_t offset;
    int64_t divisor;
} ebb_symbol;

static int64_t dim_of(uint32_t index) {
    return EBB_UNKNOWN - 1 - (int64_t)index;
}

/* Open addressing over twice as many buckets as symbols; a bucket holds an index plus one. */
static uint32_t *find_bucket(const ebb_symbols *symbols, const ebb_symbol *form) {
    const size_t mask = (size_t)symbols->capacity * 2 - 1;
    size_t at = ebb_hash_bytes(form, sizeof *form) & mask;
    while (symbols->buckets[at] &&
           memcmp(&symbols->table[symbols->buckets[at] - 1], form, sizeof *form) != 0) {
        at = (at + 1) & mask;
    }
    return &symbols->buckets[at];
}

static int64_t intern(ebb_symbols *symbols, ebb_symbol form) {
    uint32_t *bucket = find_bucket(symbols, &form);
    if (!*bucket) {
        if (symbols->count == symbols->capacity) {
            return EBB_UNKNOWN;
        }
        symbols->table[symbols->count++] = form;
        *bucket = symbols->count;
    }
    return dim_of(*bucket - 1);
}

ebb_status ebb_symbols_reserve(ebb_symbols *symbols, ebb_tag tag, size_t more, ebb_error *error) {
    ebb_symbols grown = {.capacity = symbols->capacity ? symbols->capacity : 64};
    while (grown.capacity < symbols->count + more && grown.capacity < 1U << 30) {
        grown.capacity *= 2;
    }
    if (grown.capacity == symbols->capacity) {
        return EBB_OK;
    }
    grown.table =
        ebb_allocate_zeroed(tag, grown.capacity, sizeof(ebb_symbol) + 2 * sizeof(uint32_t), error);
    if (!grown.table) {
        return EBB_ERROR_MEMORY;
    }
    grown.buckets = (uint32_t *)(grown.table + grown.capacity);
    for (uint32_t i = 0; i < symbols->count; i++) {
        intern(&grown, symbols->table[i]);
    }
    ebb_symbols_free(symbols);
    *symbols = grown;
    return EBB_OK;
}

void ebb_symbols_free(ebb_symbols *symbols) {
    ebb_free(symbols->table);
    *symbols = (ebb_symbols){0};
}

int64_t ebb_symbol_new(ebb_symbols *symbols) {
    if (!symbols || !symbols->capacity) {
        return EBB_UNKNOWN;
    }
    return intern(symbols, (ebb_symbol){dim_of(symbols->count), 1, 0, 1});
}

/* Divides out the common factor of scale and divisor, which never changes the floor. */
static ebb_symbol reduce(ebb_symbol form) {
    int64_t factor = form.scale;
    for (int64_t other = form.divisor; other;) {
        const int64_t remainder = factor % other;
        factor = other;
        other = remainder;
    }
    const int64_t offset = form.offset / factor - (form.offset % factor < 0);
    return (ebb_symbol){form.base, form.scale / factor, offset, form.divisor / factor};
}

int64_t ebb_symbol_affine(ebb_symbols *symbols, int64_t dim, int64_t scale, int64_t offset,
                          int64_t divisor) {
    if (!symbols || dim >= EBB_UNKNOWN || dim <= dim_of(symbols->count) || scale < 1 ||
        divisor < 1) {
        return EBB_UNKNOWN;
    }
    const ebb_symbol outer = reduce((ebb_symbol){dim, scale, offset, divisor});
    const ebb_symbol inner = symbols->table[dim_of(0) - dim];
    if (inner.divisor > 1 && outer.scale > 1) {
        return intern(symbols, outer); /* a floor that is scaled up does not flatten */
    }
    ebb_symbol form = {.base = inner.base};
    int64_t shift = 0;
    if (!ebb_checked_multiply(inner.scale, outer.scale, &form.scale) ||
        !ebb_checked_multiply(inner.offset, outer.scale, &form.offset) ||
        !ebb_checked_multiply(outer.offset, inner.divisor, &shift) ||
        !ebb_checked_add(form.offset, shift, &form.offset) ||
        !ebb_checked_multiply(inner.divisor, outer.divisor, &form.divisor)) {
        return EBB_UNKNOWN;
    }
    form = reduce(form);
    const bool same_as_base = form.scale == 1 && form.offset == 0 && form.divisor == 1;
    return same_as_base ? form.base : intern(symbols, form);
}
