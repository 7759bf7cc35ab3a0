#include "core/graph/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/base/checked.h"

int64_t ebb_shape_elements(const ebb_shape *shape) {
    int64_t product = 1;
    bool empty = false;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        const int64_t dim = shape->dims[axis];
        empty |= dim == 0;
        if (dim < 0 || !ebb_checked_multiply(product, dim ? dim : 1, &product) ||
            (uint64_t)product > EBB_MAX_BYTES) {
            return EBB_UNKNOWN;
        }
    }
    if (shape->rank < 0) {
        return EBB_UNKNOWN;
    }
    return empty ? 0 : product;
}

bool ebb_shape_equal(const ebb_shape *left, const ebb_shape *right) {
    if (left->rank < 0 || left->rank != right->rank) {
        return false;
    }
    for (int32_t axis = 0; axis < left->rank; axis++) {
        if (left->dims[axis] == EBB_UNKNOWN || left->dims[axis] != right->dims[axis]) {
            return false;
        }
    }
    return true;
}

bool ebb_shape_is_small(const ebb_shape *shape) {
    const int64_t elements = ebb_shape_elements(shape);
    return elements >= 0 && elements <= EBB_SMALL_ELEMENTS;
}

ebb_text ebb_shape_text(const ebb_shape *shape) {
    if (shape->rank <= 0) {
        return shape->rank ? (ebb_text){"any shape"} : (ebb_text){"scalar"};
    }
    ebb_text result = {""};
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        char dim[24] = "?";
        if (shape->dims[axis] >= 0) {
            snprintf(dim, sizeof dim, "%" PRId64, shape->dims[axis]);
        }
        const size_t length = strlen(result.text);
        snprintf(result.text + length, sizeof result.text - length, "%s%s", axis ? "x" : "", dim);
    }
    return result;
}

ebb_status ebb_tensor_check_size(const ebb_tensor *tensor, ebb_status status, ebb_error *error) {
    if (ebb_shape_elements(&tensor->shape) >= 0 && ebb_tensor_size(tensor) <= EBB_MAX_BYTES) {
        return EBB_OK;
    }
    if (tensor->shape.rank < 0) {
        return EBB_FAIL(error, status, "its shape rule leaves an output's rank unknown in a run");
    }
    return EBB_FAIL(error, status, "a %s tensor of shape %s has no size within the limit of %s",
                    ebb_dtype_name(tensor->dtype), ebb_shape_text(&tensor->shape).text,
                    ebb_bytes_text(EBB_MAX_BYTES).text);
}

size_t ebb_tensor_size(const ebb_tensor *tensor) {
    return (size_t)ebb_shape_elements(&tensor->shape) * ebb_dtype_bytes(tensor->dtype);
}

/* The value of a 16-bit float: IEEE half has 10 fraction bits, and bfloat16 has 7. */
static double short_float(uint16_t bits, int fraction_bits) {
    const int top = (1 << (15 - fraction_bits)) - 1;
    const int exponent = (bits >> fraction_bits) & top;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    double magnitude = fraction ? NAN : INFINITY;
    if (exponent != top) {
        magnitude = ldexp(fraction + (exponent ? 1 << fraction_bits : 0),
                          (exponent ? exponent : 1) - top / 2 - fraction_bits);
    }
    return bits >> 15 ? -magnitude : magnitude;
}

double ebb_tensor_double_at(const ebb_tensor *tensor, int64_t index) {
    switch (tensor->dtype) {
    case EBB_FLOAT32:
        return ((const float *)tensor->data)[index];
    case EBB_FLOAT64:
        return ((const double *)tensor->data)[index];
    case EBB_FLOAT16:
        return short_float(((const uint16_t *)tensor->data)[index], 10);
    case EBB_BFLOAT16:
        return short_float(((const uint16_t *)tensor->data)[index], 7);
    case EBB_UINT64:
        return (double)((const uint64_t *)tensor->data)[index];
    default:
        return (double)ebb_tensor_int_at(tensor, index);
    }
}

static int64_t saturate(double value) {
    if (isnan(value)) {
        return 0;
    }
    if (fabs(value) >= 0x1p63) {
        return value > 0 ? INT64_MAX : INT64_MIN;
    }
    return (int64_t)value;
}

int64_t ebb_tensor_int_at(const ebb_tensor *tensor, int64_t index) {
    const void *data = tensor->data;
    switch (tensor->dtype) {
    case EBB_BOOL:
        return ((const uint8_t *)data)[index] != 0;
    case EBB_UINT8:
        return ((const uint8_t *)data)[index];
    case EBB_INT8:
        return ((const int8_t *)data)[index];
    case EBB_UINT16:
        return ((const uint16_t *)data)[index];
    case EBB_INT16:
        return ((const int16_t *)data)[index];
    case EBB_UINT32:
        return ((const uint32_t *)data)[index];
    case EBB_INT32:
        return ((const int32_t *)data)[index];
    case EBB_INT64:
        return ((const int64_t *)data)[index];
    case EBB_UINT64: {
        const uint64_t value = ((const uint64_t *)data)[index];
        return value > INT64_MAX ? INT64_MAX : (int64_t)value;
    }
    default:
        return ebb_dtype_is_float(tensor->dtype) ? saturate(ebb_tensor_double_at(tensor, index))
                                                 : 0;
    }
}
