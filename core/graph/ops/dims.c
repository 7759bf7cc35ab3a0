/* Arithmetic and checks on dims and shapes that may be partly unknown. */
#include <inttypes.h>

#include "core/graph/ops/rules.h"

bool ebb_merge_dim(int64_t *dim, int64_t other) {
    if (*dim >= 0) {
        return other < 0 || other == *dim;
    }
    if (other >= 0 || *dim == EBB_UNKNOWN) {
        *dim = other;
    }
    return true;
}

static ebb_status refuse_as_too_large(ebb_error *error) {
    return EBB_REFUSE(error, "the result is too large: the limit is %" PRId64 " elements",
                      EBB_MAX_DIM);
}

ebb_status ebb_map_dim(const ebb_inference *inference, int64_t dim, int64_t scale, int64_t offset,
                       int64_t divisor, int64_t *out_dim, ebb_error *error) {
    if (dim < 0 && scale > 0) {
        const bool same = dim == EBB_UNKNOWN || (scale == divisor && offset == 0);
        *out_dim = same ? dim : ebb_symbol_affine(inference->symbols, dim, scale, offset, divisor);
        return EBB_OK;
    }
    int64_t dividend = 0;
    if (!ebb_checked_multiply(dim, scale, &dividend) ||
        !ebb_checked_add(dividend, offset, &dividend) || dividend / divisor > EBB_MAX_DIM) {
        return refuse_as_too_large(error);
    }
    if (dividend < 0) {
        return EBB_REFUSE(error, "an axis of size %" PRId64 " would get the size %" PRId64, dim,
                          ebb_floor_divide(dividend, divisor));
    }
    *out_dim = dividend / divisor;
    return EBB_OK;
}

ebb_status ebb_multiply_dims(const ebb_inference *inference, const int64_t *dims, int32_t count,
                             int64_t divisor, int64_t *out_dim, ebb_error *error) {
    int64_t known = 1;
    int64_t rest = 1; /* the product of the unknown dims */
    for (int32_t i = 0; i < count; i++) {
        if (dims[i] < 0) {
            rest = rest == 1 ? dims[i] : EBB_UNKNOWN;
        } else if (!ebb_checked_multiply(known, dims[i], &known)) {
            return refuse_as_too_large(error);
        }
    }
    return ebb_map_dim(inference, rest, known, 0, divisor, out_dim, error);
}

ebb_status ebb_set_rank(ebb_shape *shape, int64_t rank, ebb_error *error) {
    if (rank > EBB_MAX_RANK) {
        return EBB_REFUSE(error, "the result would have rank %" PRId64 ", and the limit is %d",
                          rank, EBB_MAX_RANK);
    }
    shape->rank = (int32_t)rank;
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = EBB_UNKNOWN;
    }
    return EBB_OK;
}

ebb_status ebb_require_rank(const ebb_shape *shape, const char *what, int32_t least, int32_t most,
                            ebb_error *error) {
    if (shape->rank >= least && shape->rank <= most) {
        return EBB_OK;
    }
    if (least == most) {
        return EBB_REFUSE(error, "%s must have rank %d, but has shape %s", what, least,
                          ebb_shape_text(shape).text);
    }
    return EBB_REFUSE(error, "%s must have a rank from %d to %d, but has shape %s", what, least,
                      most, ebb_shape_text(shape).text);
}

ebb_status ebb_require_shape(const ebb_inference *inference, uint32_t index, const char *what,
                             ebb_shape *shape, ebb_error *error) {
    if (!inference->inputs[index]) {
        return EBB_OK;
    }
    const ebb_shape *actual = ebb_input_shape(inference, index);
    ebb_shape merged = *shape;
    bool fits = actual->rank == merged.rank;
    for (int32_t axis = 0; fits && axis < merged.rank; axis++) {
        fits = ebb_merge_dim(&merged.dims[axis], actual->dims[axis]);
    }
    if (!fits) {
        return EBB_REFUSE(error, "%s must have shape %s, but has shape %s", what,
                          ebb_shape_text(shape).text, ebb_shape_text(actual).text);
    }
    *shape = merged;
    return EBB_OK;
}

ebb_status ebb_require_vector(const ebb_inference *inference, uint32_t index, const char *what,
                              int64_t length, ebb_error *error) {
    return ebb_require_shape(inference, index, what, &(ebb_shape){1, {length}}, error);
}

ebb_status ebb_require_single(const ebb_inference *inference, uint32_t index, const char *what,
                              ebb_error *error) {
    const ebb_tensor *input = inference->inputs[index];
    for (int32_t axis = 0; input && axis < input->shape.rank; axis++) {
        if (input->shape.dims[axis] >= 0 && input->shape.dims[axis] != 1) {
            return EBB_REFUSE(error, "%s must be a single element, but has shape %s", what,
                              ebb_shape_text(&input->shape).text);
        }
    }
    return EBB_OK;
}

/* Broadcasting aligns shapes at their last axis, and takes missing axes as 1. */
static int64_t dim_from_end(const ebb_shape *shape, int32_t distance) {
    return distance <= shape->rank ? shape->dims[shape->rank - distance] : 1;
}

ebb_status ebb_require_broadcast_to(const ebb_inference *inference, uint32_t index,
                                    const char *what, const ebb_shape *target, ebb_error *error) {
    if (!inference->inputs[index]) {
        return EBB_OK;
    }
    const ebb_shape *shape = ebb_input_shape(inference, index);
    bool fits = shape->rank <= target->rank;
    for (int32_t distance = 1; fits && distance <= shape->rank; distance++) {
        int64_t dim = dim_from_end(shape, distance);
        fits = dim == 1 || ebb_merge_dim(&dim, dim_from_end(target, distance));
    }
    if (!fits) {
        return EBB_REFUSE(error, "%s has shape %s, which does not broadcast to %s", what,
                          ebb_shape_text(shape).text, ebb_shape_text(target).text);
    }
    return EBB_OK;
}

ebb_status ebb_broadcast(ebb_shape *shape, const ebb_shape *other, ebb_error *error) {
    ebb_shape result = {.rank = (int32_t)ebb_max(shape->rank, other->rank)};
    for (int32_t distance = 1; distance <= result.rank; distance++) {
        int64_t left = dim_from_end(shape, distance);
        const int64_t right = dim_from_end(other, distance);
        if (left == 1) {
            left = right;
        } else if (left < 0 && right < 0 && left != right) {
            left = EBB_UNKNOWN; /* either may turn out to be 1 */
        } else if (right != 1 && !ebb_merge_dim(&left, right)) {
            return EBB_REFUSE(error, "shapes %s and %s do not broadcast",
                              ebb_shape_text(shape).text, ebb_shape_text(other).text);
        }
        result.dims[result.rank - distance] = left;
    }
    *shape = result;
    return EBB_OK;
}
