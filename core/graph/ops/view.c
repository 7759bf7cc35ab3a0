/* Ops that give the same elements, in the same order, under another shape. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

static ebb_status refuse_reshape(const ebb_shape *input, const ebb_list *wanted, ebb_error *error) {
    return EBB_REFUSE(error, "shape %s cannot be reshaped to %s", ebb_shape_text(input).text,
                      ebb_list_text(wanted).text);
}

/* Settles the axis given as -1. Copied dims are left out on both sides, so it is known even when
 * they are symbols, or 0. */
static ebb_status infer_free_dim(const ebb_inference *inference, const ebb_list *wanted,
                                 int64_t *out_dim, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape rest = *input;
    int64_t stated = 1;
    for (int32_t axis = 0; axis < wanted->count; axis++) {
        const int64_t dim = wanted->values[axis];
        if (dim == 0) {
            rest.dims[axis] = 1;
        } else if (dim > 0 && !ebb_checked_multiply(stated, dim, &stated)) {
            return refuse_reshape(input, wanted, error);
        }
    }
    const int64_t elements = ebb_shape_elements(&rest);
    if (elements >= 0 && elements % stated != 0) {
        return refuse_reshape(input, wanted, error);
    }
    return ebb_multiply_dims(inference, rest.dims, rest.rank, stated, out_dim, error);
}

static ebb_status reshape(const ebb_inference *inference, bool allow_zero, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    ebb_list wanted;
    EBB_TRY(ebb_read_input_list(inference, 1, "shape", &wanted, error));
    EBB_TRY(ebb_require_range(&wanted, -1, EBB_MAX_DIM, error));
    EBB_TRY(ebb_set_rank(output, wanted.count, error));
    if (!wanted.known) {
        return EBB_OK;
    }

    int64_t *free_dim = NULL;
    for (int32_t axis = 0; axis < wanted.count; axis++) {
        const int64_t dim = wanted.values[axis];
        const bool copied = dim == 0 && !allow_zero;
        if ((copied && axis >= input->rank) || (dim == -1 && free_dim)) {
            return refuse_reshape(input, &wanted, error);
        }
        output->dims[axis] = copied ? input->dims[axis] : dim;
        free_dim = dim == -1 ? &output->dims[axis] : free_dim;
    }
    if (free_dim) {
        return allow_zero && ebb_list_has(&wanted, 0)
                   ? refuse_reshape(input, &wanted, error)
                   : infer_free_dim(inference, &wanted, free_dim, error);
    }
    const int64_t elements = ebb_shape_elements(input);
    if (elements >= 0 && elements != ebb_shape_elements(output)) {
        return refuse_reshape(input, &wanted, error);
    }
    return EBB_OK;
}

/* `may_allow_zero` is Ebb's own, for targets that a run computes: a 0 means itself where copying a
 * dim would not suit an empty input. Only the run's shapes decide, so no importer can. */
static ebb_status infer_reshape(const ebb_inference *inference, ebb_error *error) {
    bool allow_zero = false;
    EBB_TRY(ebb_read_flag(inference, "allowzero", &allow_zero, error));
    const ebb_status status = reshape(inference, allow_zero, error);
    return status != EBB_OK && ebb_op_int(inference->op, "may_allow_zero") &&
                   ebb_shape_elements(ebb_input_shape(inference, 0)) == 0
               ? reshape(inference, true, error)
               : status;
}

static ebb_status infer_flatten(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    int32_t axis = input->rank; /* this op alone may name the end */
    if (ebb_op_int(inference->op, "axis") != input->rank) {
        EBB_TRY(ebb_read_axis(inference, input->rank, &axis, error));
    }
    output->rank = 2;
    EBB_TRY(ebb_multiply_dims(inference, input->dims, axis, 1, &output->dims[0], error));
    return ebb_multiply_dims(inference, input->dims + axis, input->rank - axis, 1, &output->dims[1],
                             error);
}

static ebb_status infer_squeeze(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    ebb_list axes;
    EBB_TRY(ebb_read_input_list(inference, 1, "axes", &axes, error));
    EBB_TRY(ebb_resolve_axes(&axes, input->rank, error));
    if (!axes.known) {
        return ebb_set_rank(output, axes.count < 0 ? EBB_UNKNOWN : input->rank - axes.count, error);
    }
    output->rank = 0;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        const int64_t dim = input->dims[axis];
        if (axes.count == 0 && dim < 0) {
            return ebb_set_rank(output, EBB_UNKNOWN, error);
        }
        const bool dropped = axes.count == 0 ? dim == 1 : ebb_list_has(&axes, axis);
        if (!dropped) {
            ebb_append_dim(output, dim);
        } else if (dim >= 0 && dim != 1) {
            return EBB_REFUSE(error, "axis %d of shape %s cannot be squeezed: its size is not 1",
                              axis, ebb_shape_text(input).text);
        }
    }
    return EBB_OK;
}

static ebb_status infer_unsqueeze(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    ebb_list axes;
    EBB_TRY(ebb_read_input_list(inference, 1, "axes", &axes, error));
    if (axes.count < 0) {
        return EBB_OK;
    }
    EBB_TRY(ebb_set_rank(output, input->rank + axes.count, error));
    EBB_TRY(ebb_resolve_axes(&axes, output->rank, error));
    int32_t next = 0;
    for (int32_t axis = 0; axes.known && axis < output->rank; axis++) {
        output->dims[axis] = ebb_list_has(&axes, axis) ? 1 : input->dims[next++];
    }
    return EBB_OK;
}

const ebb_schema ebb_view_schemas[] = {
    {EBB_OP("Identity", "T", 1, "T", ebb_infer_same_shape), .flags = EBB_SCHEMA_VIEW},
    {EBB_OP("Reshape", "Tl", 2, "T", infer_reshape), .flags = EBB_SCHEMA_VIEW,
     .host_inputs = EBB_INPUT(1),
     .attributes = EBB_ATTRIBUTES(EBB_INT("allowzero", 0), EBB_MAY_HAVE("may_allow_zero", INT))},
    {EBB_OP("Flatten", "T", 1, "T", infer_flatten), .flags = EBB_SCHEMA_VIEW,
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", 1))},
    {EBB_OP("Squeeze", "Tl", 1, "T", infer_squeeze), .flags = EBB_SCHEMA_VIEW,
     .host_inputs = EBB_INPUT(1)},
    {EBB_OP("Unsqueeze", "Tl", 2, "T", infer_unsqueeze), .flags = EBB_SCHEMA_VIEW,
     .host_inputs = EBB_INPUT(1)},
    {0},
};
