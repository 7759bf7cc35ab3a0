/* The forms that settings' values take. Each parser returns false if the text is not of its form.
 */
#ifndef EBB_API_VALUES_H
#define EBB_API_VALUES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

bool ebb_parse_count(const char *text, uint64_t *out_count);
/* "256M", "1.5 GiB" or "4096": units are powers of 1024. */
bool ebb_parse_size(const char *text, uint64_t *out_bytes);
/* A size above zero, or "none", which gives 0. */
bool ebb_parse_limit(const char *text, uint64_t *out_bytes);
/* "1s", "250 ms", "2min" or "0"; "never" gives UINT64_MAX. */
bool ebb_parse_duration(const char *text, uint64_t *out_nanoseconds);
bool ebb_parse_switch(const char *text, uint64_t *out_on);
/* Gives an EBB_PRECISION_ value. */
bool ebb_parse_precision(const char *text, uint64_t *out_precision);

/* Walks a comma-separated list, less the spaces around items and the empty ones:
 * for (ebb_items list = {.rest = text}; ebb_items_next(&list);) use(list.item);
 * `text` may be NULL. */
typedef struct ebb_items {
    const char *rest;
    char item[PATH_MAX];
} ebb_items;

bool ebb_items_next(ebb_items *list);
/* The item's position, or -1. */
int ebb_items_position(const char *text, const char *item);

#endif
