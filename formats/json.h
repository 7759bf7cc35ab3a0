/* JSON text as a tree in a region. YAJL reads it, since its memory can come through the gate. */
#ifndef EBB_FORMATS_JSON_H
#define EBB_FORMATS_JSON_H

#include "core/memory/region.h"
#include "formats/number.h"

#define EBB_JSON_MAX_DEPTH 512

/* true and false are the numbers 1 and 0. */
typedef enum {
    EBB_JSON_NULL,
    EBB_JSON_NUMBER,
    EBB_JSON_STRING,
    EBB_JSON_ARRAY,
    EBB_JSON_OBJECT
} ebb_json_kind;

typedef struct ebb_json {
    ebb_json_kind kind;
    uint32_t count;  /* of an array's or object's members */
    const char *key; /* in an object */
    struct ebb_json *next;
    union {
        ebb_number number;
        const char *string;
        struct ebb_json *first;
    };
} ebb_json;

/* Fails with EBB_ERROR_MODEL if it is not JSON. `text` is shorter than 4 GiB. */
EBB_MUST_CHECK ebb_status ebb_json_parse(ebb_bytes text, ebb_region *region,
                                         const ebb_json **out_root, ebb_error *error);

/* These take NULL and values of other kinds, and then give NULL, 0 or "". */

const ebb_json *ebb_json_member(const ebb_json *object, const char *key);

static inline const ebb_json *ebb_json_first(const ebb_json *array) {
    return array && array->kind == EBB_JSON_ARRAY ? array->first : NULL;
}

static inline size_t ebb_json_length(const ebb_json *array) {
    return ebb_json_first(array) ? array->count : 0;
}

const ebb_json *ebb_json_at(const ebb_json *array, size_t index);

static inline const char *ebb_json_string(const ebb_json *value) {
    return value && value->kind == EBB_JSON_STRING ? value->string : "";
}

static inline int64_t ebb_json_integer(const ebb_json *value) {
    return value && value->kind == EBB_JSON_NUMBER ? value->number.integer : 0;
}

#endif
