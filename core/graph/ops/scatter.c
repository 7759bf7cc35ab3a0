/* Ops that read or write the places that a tensor of indices names. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

enum { DATA, INDICES, UPDATES };

/* Off the axis, an index's own position is its place in the data. */
static ebb_status check_element_indices(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *data = ebb_input_shape(inference, DATA);
    const ebb_shape *indices = ebb_input_shape(inference, INDICES);
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, data->rank, &axis, error));
    EBB_TRY(ebb_require_rank(indices, "indices", data->rank, data->rank, error));
    for (int32_t i = 0; i < data->rank; i++) {
        if (i != axis && data->dims[i] >= 0 && indices->dims[i] > data->dims[i]) {
            return EBB_REFUSE(error, "indices of shape %s exceed data of shape %s on axis %d",
                              ebb_shape_text(indices).text, ebb_shape_text(data).text, i);
        }
    }
    return EBB_OK;
}

static ebb_status infer_gather_elements(const ebb_inference *inference, ebb_error *error) {
    *ebb_output_shape(inference) = *ebb_input_shape(inference, INDICES);
    return check_element_indices(inference, error);
}

static ebb_status infer_scatter_elements(const ebb_inference *inference, ebb_error *error) {
    ebb_shape updates = *ebb_input_shape(inference, INDICES);
    EBB_TRY(check_element_indices(inference, error));
    EBB_TRY(ebb_require_shape(inference, UPDATES, "updates", &updates, error));
    return ebb_infer_same_shape(inference, error);
}

/* The shape of the slices that the tuples along the last axis of the indices name, side by side. */
static ebb_status shape_of_slices(const ebb_inference *inference, ebb_shape *out_shape,
                                  ebb_error *error) {
    const ebb_shape *data = ebb_input_shape(inference, DATA);
    const ebb_shape *indices = ebb_input_shape(inference, INDICES);
    EBB_TRY(ebb_require_rank(data, "data", 1, EBB_MAX_RANK, error));
    EBB_TRY(ebb_require_rank(indices, "indices", 1, EBB_MAX_RANK, error));
    const int64_t batch_dims = ebb_op_int(inference->op, "batch_dims");
    if (batch_dims < 0 || batch_dims >= ebb_min(data->rank, indices->rank)) {
        return EBB_REFUSE(error, "batch_dims is %" PRId64 ", but must be from 0 to %" PRId64,
                          batch_dims, ebb_min(data->rank, indices->rank) - 1);
    }
    const int32_t outer = indices->rank - 1;
    const int64_t depth = indices->dims[outer];
    if (depth > data->rank - batch_dims) {
        return EBB_REFUSE(error, "indices of shape %s name more axes than data of shape %s has",
                          ebb_shape_text(indices).text, ebb_shape_text(data).text);
    }
    if (depth < 0) {
        return ebb_set_rank(out_shape, EBB_UNKNOWN, error);
    }
    EBB_TRY(ebb_set_rank(out_shape, outer + data->rank - batch_dims - depth, error));
    for (int32_t i = 0; i < out_shape->rank; i++) {
        out_shape->dims[i] =
            i < outer ? indices->dims[i] : data->dims[batch_dims + depth + i - outer];
        if (i < batch_dims && !ebb_merge_dim(&out_shape->dims[i], data->dims[i])) {
            return EBB_REFUSE(error, "shapes %s and %s differ on batch axis %d",
                              ebb_shape_text(data).text, ebb_shape_text(indices).text, i);
        }
    }
    return EBB_OK;
}

static ebb_status infer_gather_nd(const ebb_inference *inference, ebb_error *error) {
    return shape_of_slices(inference, ebb_output_shape(inference), error);
}

static ebb_status infer_scatter_nd(const ebb_inference *inference, ebb_error *error) {
    ebb_shape updates;
    EBB_TRY(shape_of_slices(inference, &updates, error));
    if (updates.rank >= 0) {
        EBB_TRY(ebb_require_shape(inference, UPDATES, "updates", &updates, error));
    }
    return ebb_infer_same_shape(inference, error);
}

static ebb_status infer_tensor_scatter(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *cache = ebb_input_shape(inference, 0);
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, cache->rank, &axis, error));
    if (axis == 0) {
        return EBB_REFUSE(error, "axis 0 is the batch, and cannot be the sequence");
    }
    ebb_shape update = *cache;
    update.dims[axis] = EBB_UNKNOWN;
    EBB_TRY(ebb_require_shape(inference, 1, "update", &update, error));
    if (cache->dims[axis] >= 0 && update.dims[axis] > cache->dims[axis]) {
        return EBB_REFUSE(error, "an update of shape %s is longer than a cache of shape %s",
                          ebb_shape_text(&update).text, ebb_shape_text(cache).text);
    }
    EBB_TRY(ebb_require_vector(inference, 2, "write_indices", update.dims[0], error));
    return ebb_infer_same_shape(inference, error);
}

#define REDUCTION EBB_CHOICE("reduction", "none", "add", "mul", "max", "min")

const ebb_schema ebb_scatter_schemas[] = {
    {EBB_OP("GatherElements", "TI", 2, "T", infer_gather_elements),
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", 0))},
    {EBB_OP("ScatterElements", "TIT", 3, "T", infer_scatter_elements),
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", 0), REDUCTION)},
    {EBB_OP("GatherND", "TI", 2, "T", infer_gather_nd),
     .attributes = EBB_ATTRIBUTES(EBB_INT("batch_dims", 0))},
    {EBB_OP("ScatterND", "TIT", 3, "T", infer_scatter_nd), .attributes = EBB_ATTRIBUTES(REDUCTION)},
    {EBB_OP("TensorScatter", "TTl", 2, "T", infer_tensor_scatter),
     .attributes = EBB_ATTRIBUTES(EBB_INT("axis", -2), EBB_CHOICE("mode", "linear", "circular"))},
    {0},
};
