/* A tensor as the core sees it, at load (where parts may be unknown) and in a run. */
#ifndef EBB_CORE_GRAPH_TENSOR_H
#define EBB_CORE_GRAPH_TENSOR_H

#include "core/base/text.h"
#include "ebb/plugin.h"

#define EBB_UNKNOWN (-1) /* as a rank or a dim; dims below it are symbols (see symbols.h) */

/* Constants of up to this many elements are read at load, where shape rules and passes see their
 * values. Shape arithmetic is bounded by it too. */
#define EBB_SMALL_ELEMENTS 64

typedef struct ebb_shape {
    int32_t rank;
    int64_t dims[EBB_MAX_RANK];
} ebb_shape;

typedef struct ebb_tensor {
    ebb_dtype dtype;
    ebb_layout layout;
    ebb_shape shape;
    void *data;                /* NULL while the values are unknown */
    struct ebb_buffer *buffer; /* the reference that keeps `data` alive, or NULL if borrowed */
} ebb_tensor;

/* EBB_UNKNOWN if the rank or a dim is unknown, or if the product of the nonzero dims is above
 * EBB_MAX_BYTES. */
int64_t ebb_shape_elements(const ebb_shape *shape);
/* Whether the two are sure to be equal in every run. */
bool ebb_shape_equal(const ebb_shape *left, const ebb_shape *right);
bool ebb_shape_is_small(const ebb_shape *shape);
ebb_text ebb_shape_text(const ebb_shape *shape); /* "1x3x?x?", "scalar" or "any shape" */

/* Fails with `status` unless the shape is known and within EBB_MAX_BYTES. */
EBB_MUST_CHECK ebb_status ebb_tensor_check_size(const ebb_tensor *tensor, ebb_status status,
                                                ebb_error *error);
/* For a tensor that passed that check. */
size_t ebb_tensor_size(const ebb_tensor *tensor);

/* One element of host data, of any type, converted. Floats saturate to integers; NaN gives 0. */
int64_t ebb_tensor_int_at(const ebb_tensor *tensor, int64_t index);
double ebb_tensor_double_at(const ebb_tensor *tensor, int64_t index);

static inline bool ebb_dtype_is_float(ebb_dtype dtype) {
    return dtype == EBB_FLOAT32 || dtype == EBB_FLOAT64 || dtype == EBB_FLOAT16 ||
           dtype == EBB_BFLOAT16;
}

#endif
