/* How one loop serves every element type: kernels convert a block of elements to the type that
 * they compute in, work on it, and convert the result back. */
#ifndef EBB_PLUGINS_REF_VALUES_H
#define EBB_PLUGINS_REF_VALUES_H

#include "plugins/ref/ref.h"

enum { REF_BLOCK = 1024 };

/* A block of any type, for the stack. */
typedef union ref_buffer {
    float floats[REF_BLOCK];
    double reals[REF_BLOCK];
    int64_t integers[REF_BLOCK];
    uint64_t bits[REF_BLOCK];
} ref_buffer;

/* One element of any type. */
typedef union ref_element {
    uint64_t bits64;
    uint32_t bits32;
    uint16_t bits16;
    double float64;
    float float32;
} ref_element;

/* Elements of one type, a stride apart. A source's stride may be 0 or negative. */
typedef struct ref_span {
    void *data;
    ebb_dtype dtype;
    int64_t stride;
} ref_span;

static inline void *ref_address(void *data, ebb_dtype dtype, int64_t offset) {
    return (char *)data + offset * (int64_t)ebb_dtype_bytes(dtype);
}

static inline ref_span ref_span_of(const ebb_operand *operand, int64_t offset, int64_t stride) {
    return (ref_span){ref_address(operand->data, operand->dtype, offset), operand->dtype, stride};
}

static inline ref_span ref_dense(void *data, ebb_dtype dtype) {
    return (ref_span){data, dtype, 1};
}

/* The span that starts `offset` elements further on in memory. */
static inline ref_span ref_shift(ref_span span, int64_t offset) {
    span.data = ref_address(span.data, span.dtype, offset);
    return span;
}

/* Whichever of float64, int64 and uint64 holds every value of the type. */
ebb_dtype ref_wide_type(ebb_dtype dtype);

static inline bool ref_is_real(ebb_dtype dtype) {
    return ref_wide_type(dtype) == EBB_FLOAT64;
}

/* Copies with Cast's meaning. Integers wrap; floats round once; a float becomes an integer by
 * truncation, saturating, with 0 for NaN. The two are apart, or else the very same memory. */
void ref_convert(ref_span to, ref_span from, int64_t count);

/* The same for `rows` spans, which start a pitch apart. It may go by columns. */
void ref_convert_rows(ref_span to, int64_t to_pitch, ref_span from, int64_t from_pitch,
                      int64_t rows, int64_t count);

void ref_fill(ref_span to, double value, int64_t count);

/* Converts `count` elements of an operand, to or from a dense array of doubles. */
static inline void ref_load_reals(double *values, ref_span from, int64_t count) {
    ref_convert(ref_dense(values, EBB_FLOAT64), from, count);
}

static inline void ref_store_reals(ref_span to, double *values, int64_t count) {
    ref_convert(to, ref_dense(values, EBB_FLOAT64), count);
}

/* One element, converted. */
int64_t ref_integer_at(const ebb_operand *operand, int64_t offset);
double ref_real_at(const ebb_operand *operand, int64_t offset);

#endif
