/* A conversion widens without loss and then narrows, so each type needs a few loops, and not one
 * for each other type. */
#include "plugins/ref/values.h"

#include <math.h>

#include "plugins/common/half.h"

typedef void converter(void *to, int64_t to_stride, const void *from, int64_t from_stride,
                       int64_t count);

/* Defines a converter that maps each `x` to `expression`. The strides that matter most have loops
 * of their own, which the compiler can vectorise. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define CONVERTER(name, to_type, from_type, expression)                                            \
    static to_type name##_one(from_type x) {                                                       \
        return (to_type)(expression);                                                              \
    }                                                                                              \
    static void name(void *to, int64_t to_stride, const void *from, int64_t from_stride,           \
                     int64_t count) {                                                              \
        to_type *out = to;                                                                         \
        const from_type *in = from;                                                                \
        if (to_stride == 1 && from_stride == 1) {                                                  \
            for (int64_t i = 0; i < count; i++) {                                                  \
                out[i] = name##_one(in[i]);                                                        \
            }                                                                                      \
        } else if (to_stride == 1 && from_stride == 0) {                                           \
            to_type value = name##_one(*in);                                                       \
            for (int64_t i = 0; i < count; i++) {                                                  \
                out[i] = value;                                                                    \
            }                                                                                      \
        } else {                                                                                   \
            for (int64_t i = 0; i < count; i++) {                                                  \
                out[i * to_stride] = name##_one(in[i * from_stride]);                              \
            }                                                                                      \
        }                                                                                          \
    }

/* The two converters of an integer type: to `wide_type`, and from a double. */
#define INTEGER_CONVERTERS(name, type, wide_type, least, most)                                     \
    CONVERTER(widen_##name, wide_type, type, x)                                                    \
    CONVERTER(real_to_##name, type, double,                                                        \
              x >= (double)(most)   ? (most)                                                       \
              : x > (double)(least) ? (type)x                                                      \
              : isnan(x)            ? 0                                                            \
                                    : (least))
/* NOLINTEND(bugprone-macro-parentheses) */

/* A double cannot hold every 64-bit integer. Folding the bits that would be lost into the lowest
 * one that is kept lets a narrower float round as it would from the integer itself. */
static double keep_rounding(uint64_t magnitude) {
    const uint64_t lost = 0x7FF;
    if (magnitude >> 53 && magnitude & lost) {
        magnitude = (magnitude & ~lost) | (lost + 1);
    }
    return (double)magnitude;
}

/* NOLINTBEGIN(bugprone-signed-char-misuse,cert-str34-c): int8_t is a number here */
INTEGER_CONVERTERS(int8, int8_t, int64_t, INT8_MIN, INT8_MAX)
/* NOLINTEND(bugprone-signed-char-misuse,cert-str34-c) */
INTEGER_CONVERTERS(int16, int16_t, int64_t, INT16_MIN, INT16_MAX)
INTEGER_CONVERTERS(int32, int32_t, int64_t, INT32_MIN, INT32_MAX)
INTEGER_CONVERTERS(int64, int64_t, int64_t, INT64_MIN, INT64_MAX)
INTEGER_CONVERTERS(uint8, uint8_t, int64_t, 0, UINT8_MAX)
INTEGER_CONVERTERS(uint16, uint16_t, int64_t, 0, UINT16_MAX)
INTEGER_CONVERTERS(uint32, uint32_t, int64_t, 0, UINT32_MAX)
INTEGER_CONVERTERS(uint64, uint64_t, uint64_t, 0, UINT64_MAX)

CONVERTER(widen_bool, int64_t, uint8_t, x != 0)
CONVERTER(widen_float16, double, uint16_t, ebb_from_float16(x))
CONVERTER(widen_bfloat16, double, uint16_t, ebb_from_bfloat16(x))
CONVERTER(widen_float32, double, float, x)
CONVERTER(copy_reals, double, double, x)

CONVERTER(real_to_bool, uint8_t, double, x != 0)
CONVERTER(real_to_float16, uint16_t, double, ebb_to_float16(x))
CONVERTER(real_to_bfloat16, uint16_t, double, ebb_to_bfloat16(x))
CONVERTER(real_to_float32, float, double, x)

CONVERTER(integer_to_bool, uint8_t, uint64_t, x != 0)
CONVERTER(wrap_to_8, uint8_t, uint64_t, x)
CONVERTER(wrap_to_16, uint16_t, uint64_t, x)
CONVERTER(wrap_to_32, uint32_t, uint64_t, x)

CONVERTER(signed_to_real, double, int64_t, x)
CONVERTER(unsigned_to_real, double, uint64_t, x)
CONVERTER(signed_for_narrowing, double, int64_t,
          x < 0 ? -keep_rounding(0 - (uint64_t)x) : keep_rounding((uint64_t)x))
CONVERTER(unsigned_for_narrowing, double, uint64_t, keep_rounding(x))

/* Quantised models spend their time on these, which would otherwise take two or three passes. */
/* NOLINTBEGIN(bugprone-signed-char-misuse,cert-str34-c): int8_t is a number here */
CONVERTER(int8_to_int16, int16_t, int8_t, x)
/* NOLINTEND(bugprone-signed-char-misuse,cert-str34-c) */
CONVERTER(uint8_to_int16, int16_t, uint8_t, x)
CONVERTER(int8_to_float32, float, int8_t, x)
CONVERTER(uint8_to_float32, float, uint8_t, x)
CONVERTER(int32_to_float32, float, int32_t, x)
CONVERTER(int32_to_8, uint8_t, int32_t, x)

static converter *const shortcuts[EBB_INT32 + 1][EBB_INT32 + 1] = {
    [EBB_INT8] = {[EBB_INT16] = int8_to_int16, [EBB_FLOAT32] = int8_to_float32},
    [EBB_UINT8] = {[EBB_INT16] = uint8_to_int16, [EBB_FLOAT32] = uint8_to_float32},
    [EBB_INT32] =
        {[EBB_INT8] = int32_to_8, [EBB_UINT8] = int32_to_8, [EBB_FLOAT32] = int32_to_float32},
};

CONVERTER(copy_8, uint8_t, uint8_t, x)
CONVERTER(copy_16, uint16_t, uint16_t, x)
CONVERTER(copy_32, uint32_t, uint32_t, x)
CONVERTER(copy_64, uint64_t, uint64_t, x)
CONVERTER(copy_floats, float, float, x)

static const struct {
    ebb_dtype wide_type;
    converter *copy;
    converter *widen;
    converter *from_real;
    converter *from_integer; /* NULL for floats, which take integers by way of a double */
} types[] = {
    [EBB_BOOL] = {EBB_INT64, copy_8, widen_bool, real_to_bool, integer_to_bool},
    [EBB_INT8] = {EBB_INT64, copy_8, widen_int8, real_to_int8, wrap_to_8},
    [EBB_INT16] = {EBB_INT64, copy_16, widen_int16, real_to_int16, wrap_to_16},
    [EBB_INT32] = {EBB_INT64, copy_32, widen_int32, real_to_int32, wrap_to_32},
    [EBB_INT64] = {EBB_INT64, copy_64, widen_int64, real_to_int64, copy_64},
    [EBB_UINT8] = {EBB_INT64, copy_8, widen_uint8, real_to_uint8, wrap_to_8},
    [EBB_UINT16] = {EBB_INT64, copy_16, widen_uint16, real_to_uint16, wrap_to_16},
    [EBB_UINT32] = {EBB_INT64, copy_32, widen_uint32, real_to_uint32, wrap_to_32},
    [EBB_UINT64] = {EBB_UINT64, copy_64, widen_uint64, real_to_uint64, copy_64},
    [EBB_FLOAT16] = {EBB_FLOAT64, copy_16, widen_float16, real_to_float16, NULL},
    [EBB_BFLOAT16] = {EBB_FLOAT64, copy_16, widen_bfloat16, real_to_bfloat16, NULL},
    [EBB_FLOAT32] = {EBB_FLOAT64, copy_floats, widen_float32, real_to_float32, NULL},
    [EBB_FLOAT64] = {EBB_FLOAT64, copy_reals, copy_reals, copy_reals, NULL},
};

ebb_dtype ref_wide_type(ebb_dtype dtype) {
    return types[dtype].wide_type;
}

/* The converter that does it in one pass, if there is one. */
static converter *direct_converter(ebb_dtype to, ebb_dtype from) {
    if (to == from) {
        return types[to].copy;
    }
    if (to == types[from].wide_type) {
        return types[from].widen;
    }
    if (from == EBB_FLOAT64) {
        return types[to].from_real;
    }
    if (from == EBB_INT64) {
        return to == EBB_FLOAT64 ? signed_to_real : types[to].from_integer;
    }
    if (from == EBB_UINT64) {
        return to == EBB_FLOAT64 ? unsigned_to_real : types[to].from_integer;
    }
    return from <= EBB_INT32 && to <= EBB_INT32 ? shortcuts[from][to] : NULL;
}

static void convert_in_passes(ref_span to, ref_span from, int64_t count) {
    ebb_dtype wide_type = types[from.dtype].wide_type;
    converter *narrow = direct_converter(to.dtype, wide_type);
    converter *to_real = wide_type == EBB_INT64 ? signed_for_narrowing : unsigned_for_narrowing;
    for (int64_t done = 0; done < count; done += REF_BLOCK) {
        int64_t part = ebb_min(REF_BLOCK, count - done);
        void *out = ref_shift(to, done * to.stride).data;
        const void *in = ref_shift(from, done * from.stride).data;
        ref_buffer wide;
        /* NOLINTBEGIN(clang-analyzer-core.CallAndMessage): every type has these converters */
        types[from.dtype].widen(&wide, 1, in, from.stride, part);
        if (narrow) {
            narrow(out, to.stride, &wide, 1, part);
        } else {
            ref_buffer real;
            to_real(&real, 1, &wide, 1, part);
            types[to.dtype].from_real(out, to.stride, &real, 1, part);
        }
        /* NOLINTEND(clang-analyzer-core.CallAndMessage) */
    }
}

void ref_convert(ref_span to, ref_span from, int64_t count) {
    converter *direct = direct_converter(to.dtype, from.dtype);
    if (direct) {
        direct(to.data, to.stride, from.data, from.stride, count);
    } else {
        convert_in_passes(to, from, count);
    }
}

void ref_convert_rows(ref_span to, int64_t to_pitch, ref_span from, int64_t from_pitch,
                      int64_t rows, int64_t count) {
    enum { SHORT_ROW = 16 };
    if (count < SHORT_ROW && count < rows) {
        ref_convert_rows((ref_span){to.data, to.dtype, to_pitch}, to.stride,
                         (ref_span){from.data, from.dtype, from_pitch}, from.stride, count, rows);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        ref_convert(ref_shift(to, row * to_pitch), ref_shift(from, row * from_pitch), count);
    }
}

void ref_fill(ref_span to, double value, int64_t count) {
    ref_convert(to, (ref_span){&value, EBB_FLOAT64, 0}, count);
}

int64_t ref_integer_at(const ebb_operand *operand, int64_t offset) {
    int64_t value = 0;
    ref_convert(ref_dense(&value, EBB_INT64), ref_span_of(operand, offset, 1), 1);
    return value;
}

double ref_real_at(const ebb_operand *operand, int64_t offset) {
    double value = 0;
    ref_load_reals(&value, ref_span_of(operand, offset, 1), 1);
    return value;
}
