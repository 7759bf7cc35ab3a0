/* Reading and checking the flags, axes and lists that steer an op. */
#include <inttypes.h>
#include <stdio.h>

#include "core/graph/ops/rules.h"

ebb_status ebb_read_flag(const ebb_inference *inference, const char *name, bool *out_flag,
                         ebb_error *error) {
    const int64_t value = ebb_op_int(inference->op, name);
    if (value != 0 && value != 1) {
        return EBB_REFUSE(error, "%s must be 0 or 1, not %" PRId64, name, value);
    }
    *out_flag = value == 1;
    return EBB_OK;
}

ebb_status ebb_set_output_type(const ebb_inference *inference, const char *name, ebb_error *error) {
    const ebb_attribute *given = ebb_op_attribute(inference->op, name);
    const int64_t type = given ? given->ints[0] : inference->inputs[0]->dtype;
    if (type < 0 || type > INT32_MAX || ebb_dtype_bytes((ebb_dtype)type) == 0) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                        "element type %" PRId64 ", which '%s' names, is not supported", type, name);
    }
    inference->outputs[0]->dtype = (ebb_dtype)type;
    return EBB_OK;
}

static ebb_status resolve_axis(int64_t *axis, int32_t rank, ebb_error *error) {
    if (*axis < -rank || *axis >= rank) {
        return EBB_REFUSE(error, "axis %" PRId64 " is out of range for rank %d", *axis, rank);
    }
    *axis += *axis < 0 ? rank : 0;
    return EBB_OK;
}

ebb_status ebb_read_axis(const ebb_inference *inference, int32_t rank, int32_t *out_axis,
                         ebb_error *error) {
    int64_t axis = ebb_op_int(inference->op, "axis");
    EBB_TRY(resolve_axis(&axis, rank, error));
    *out_axis = (int32_t)axis;
    return EBB_OK;
}

static ebb_status set_count(ebb_list *list, int64_t count, ebb_error *error) {
    if (count > (int64_t)EBB_COUNT_OF(list->values)) {
        return EBB_REFUSE(error, "%s has %" PRId64 " values, too many for the rank limit of %d",
                          list->what, count, EBB_MAX_RANK);
    }
    list->count = count < 0 ? EBB_UNKNOWN : (int32_t)count;
    return EBB_OK;
}

ebb_status ebb_read_input_list(const ebb_inference *inference, uint32_t index, const char *what,
                               ebb_list *out_list, ebb_error *error) {
    const ebb_tensor *input = inference->inputs[index];
    *out_list = (ebb_list){.what = what, .given = input != NULL, .known = true};
    if (!input) {
        return EBB_OK;
    }
    EBB_TRY(ebb_require_rank(&input->shape, what, 0, 1, error));
    EBB_TRY(set_count(out_list, input->shape.rank == 0 ? 1 : input->shape.dims[0], error));
    out_list->known = input->data || out_list->count == 0;
    for (int32_t i = 0; i < (int32_t)EBB_COUNT_OF(out_list->values); i++) {
        const bool readable = input->data && i < out_list->count;
        out_list->values[i] = readable ? ebb_tensor_int_at(input, i) : EBB_UNKNOWN;
    }
    return EBB_OK;
}

ebb_status ebb_read_attribute_list(const ebb_inference *inference, const char *name,
                                   ebb_list *out_list, ebb_error *error) {
    const ebb_attribute *attribute = ebb_op_attribute(inference->op, name);
    *out_list = (ebb_list){.what = name, .given = attribute != NULL, .known = true};
    if (!attribute) {
        return EBB_OK;
    }
    EBB_TRY(set_count(out_list, attribute->count, error));
    for (int32_t i = 0; i < out_list->count; i++) {
        out_list->values[i] = attribute->ints[i];
    }
    return EBB_OK;
}

static ebb_status shape_from(const ebb_list *dims, ebb_shape *out_shape, ebb_error *error) {
    EBB_TRY(ebb_require_range(dims, 0, EBB_MAX_DIM, error));
    EBB_TRY(ebb_set_rank(out_shape, dims->count, error));
    for (int32_t axis = 0; axis < dims->count; axis++) {
        out_shape->dims[axis] = dims->values[axis];
    }
    return EBB_OK;
}

ebb_status ebb_read_input_shape(const ebb_inference *inference, uint32_t index,
                                ebb_shape *out_shape, ebb_error *error) {
    ebb_list dims;
    EBB_TRY(ebb_read_input_list(inference, index, "shape", &dims, error));
    return shape_from(&dims, out_shape, error);
}

ebb_status ebb_read_attribute_shape(const ebb_inference *inference, ebb_shape *out_shape,
                                    ebb_error *error) {
    ebb_list dims;
    EBB_TRY(ebb_read_attribute_list(inference, "shape", &dims, error));
    return shape_from(&dims, out_shape, error);
}

ebb_status ebb_require_count(const ebb_list *list, int32_t count, ebb_error *error) {
    if (count >= 0 && list->count >= 0 && list->count != count) {
        return EBB_REFUSE(error, "%s must have length %d, not %d", list->what, count, list->count);
    }
    return EBB_OK;
}

ebb_status ebb_require_range(const ebb_list *list, int64_t least, int64_t most, ebb_error *error) {
    for (int32_t i = 0; list->known && i < list->count; i++) {
        if (list->values[i] < least || list->values[i] > most) {
            return EBB_REFUSE(error,
                              "%s is %s, but its values must be from %" PRId64 " to %" PRId64,
                              list->what, ebb_list_text(list).text, least, most);
        }
    }
    return EBB_OK;
}

bool ebb_list_has(const ebb_list *list, int64_t value) {
    for (int32_t i = 0; list->known && i < list->count; i++) {
        if (list->values[i] == value) {
            return true;
        }
    }
    return false;
}

ebb_text ebb_list_text(const ebb_list *list) {
    ebb_text result = {"[]"};
    size_t used = 1; /* each value overwrites the closing bracket */
    for (int32_t i = 0; i < list->count && used < sizeof result.text; i++) {
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64 "]",
                                 i > 0 ? ", " : "", list->values[i]) -
                1;
    }
    return result;
}

ebb_status ebb_resolve_axes(ebb_list *axes, int32_t rank, ebb_error *error) {
    if (axes->count > rank) {
        return EBB_REFUSE(error, "%d axes are too many for rank %d", axes->count, rank);
    }
    uint32_t seen = 0;
    for (int32_t i = 0; axes->known && i < axes->count; i++) {
        EBB_TRY(resolve_axis(&axes->values[i], rank, error));
        const uint32_t bit = 1U << axes->values[i];
        if (seen & bit) {
            return EBB_REFUSE(error, "%s names axis %" PRId64 " twice", axes->what,
                              axes->values[i]);
        }
        seen |= bit;
    }
    return EBB_OK;
}

void ebb_default_axes(ebb_list *axes, int32_t count) {
    if (axes->given) {
        return;
    }
    axes->count = count;
    axes->known = count >= 0;
    for (int32_t i = 0; i < count; i++) {
        axes->values[i] = i;
    }
}

void ebb_forget_axes(ebb_shape *shape, const ebb_list *axes) {
    for (int32_t axis = 0; axis < shape->rank; axis++) {
        if (!axes->known || ebb_list_has(axes, axis)) {
            shape->dims[axis] = EBB_UNKNOWN;
        }
    }
}
