/* The table of Paddle's ops. */
#ifndef EBB_FORMATS_PADDLE_OPS_H
#define EBB_FORMATS_PADDLE_OPS_H

#include "formats/paddle/program.h"

typedef struct pd_builder pd_builder;

/* Wherever names are separated by '|', any of them serves, and the first that is there is taken. */
struct pd_op_kind {
    const char *pir; /* its names in each generation, or "" */
    const char *legacy;
    /* The legacy slots that stand for PIR's operands, in their order and separated by spaces.
     * Operands past these are ignored. */
    const char *inputs;
    const char *outputs;
    void (*translate)(pd_builder *self);
    const char *detail; /* for a translation that serves several rows: mostly the IR's op */
};

/* NULL if it is not supported. */
const pd_op_kind *pd_find_kind(const char *name, bool is_pir);

/* Takes the first name off a list. False if none is left. */
static inline bool pd_take_name(ebb_bytes *list, char separator, ebb_bytes *out_name) {
    if (list->size == 0) {
        return false;
    }
    const uint8_t *end = memchr(list->data, separator, list->size);
    *out_name = (ebb_bytes){list->data, end ? (size_t)(end - list->data) : list->size};
    *list = end ? (ebb_bytes){end + 1, list->size - out_name->size - 1} : (ebb_bytes){0};
    return true;
}

#endif
