/* Ops that choose among their input's elements by value. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

static ebb_status infer_top_k(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    int32_t axis = 0;
    bool flag = false;
    ebb_list k;
    EBB_TRY(ebb_read_axis(inference, output->rank, &axis, error));
    EBB_TRY(ebb_read_flag(inference, "largest", &flag, error));
    EBB_TRY(ebb_read_flag(inference, "sorted", &flag, error));
    EBB_TRY(ebb_require_single(inference, 1, "K", error));
    EBB_TRY(ebb_read_input_list(inference, 1, "K", &k, error));
    const int64_t size = output->dims[axis];
    EBB_TRY(ebb_require_range(&k, 0, size < 0 ? EBB_MAX_DIM : size, error));
    output->dims[axis] = k.values[0];
    ebb_set_optional_shape(inference, 1, output);
    return EBB_OK;
}

/* Some of the slices along `axis` or, without one, of the elements. Gives how many there were. */
static ebb_status keep_some_slices(const ebb_inference *inference, int64_t *out_slices,
                                   ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    ebb_shape *output = ebb_output_shape(inference);
    if (!ebb_op_attribute(inference->op, "axis")) {
        *output = (ebb_shape){1, {EBB_UNKNOWN}};
        return ebb_multiply_dims(inference, input->dims, input->rank, 1, out_slices, error);
    }
    int32_t axis = 0;
    EBB_TRY(ebb_read_axis(inference, input->rank, &axis, error));
    *output = *input;
    output->dims[axis] = EBB_UNKNOWN;
    *out_slices = input->dims[axis];
    return EBB_OK;
}

static ebb_status infer_compress(const ebb_inference *inference, ebb_error *error) {
    int64_t slices = 0;
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 1), "condition", 1, 1, error));
    return keep_some_slices(inference, &slices, error);
}

static ebb_status infer_unique(const ebb_inference *inference, ebb_error *error) {
    enum { INDICES = 1, INVERSE_INDICES, COUNTS };
    int64_t slices = 0;
    bool sorted = false;
    EBB_TRY(ebb_read_flag(inference, "sorted", &sorted, error));
    EBB_TRY(keep_some_slices(inference, &slices, error));
    ebb_set_optional_shape(inference, INDICES, &(ebb_shape){1, {EBB_UNKNOWN}});
    ebb_set_optional_shape(inference, INVERSE_INDICES, &(ebb_shape){1, {slices}});
    ebb_set_optional_shape(inference, COUNTS, &(ebb_shape){1, {EBB_UNKNOWN}});
    return EBB_OK;
}

static ebb_status infer_non_max_suppression(const ebb_inference *inference, ebb_error *error) {
    static const char *const limits[] = {"max_output_boxes_per_class", "iou_threshold",
                                         "score_threshold"};
    bool centred = false;
    ebb_shape boxes = {3, {EBB_UNKNOWN, EBB_UNKNOWN, 4}};
    EBB_TRY(ebb_read_flag(inference, "center_point_box", &centred, error));
    EBB_TRY(ebb_require_shape(inference, 0, "boxes", &boxes, error));
    ebb_shape scores = {3, {boxes.dims[0], EBB_UNKNOWN, boxes.dims[1]}};
    EBB_TRY(ebb_require_shape(inference, 1, "scores", &scores, error));
    for (uint32_t i = 0; i < EBB_COUNT_OF(limits); i++) {
        EBB_TRY(ebb_require_single(inference, 2 + i, limits[i], error));
    }
    *ebb_output_shape(inference) = (ebb_shape){2, {EBB_UNKNOWN, 3}};
    return EBB_OK;
}

const ebb_schema ebb_selection_schemas[] = {
    {EBB_OP("TopK", "Nl", 2, "Nl", infer_top_k), .tile = ebb_tile_beside_axis,
     .host_inputs = EBB_INPUT(1),
     .attributes =
         EBB_ATTRIBUTES(EBB_INT("axis", -1), EBB_INT("largest", 1), EBB_INT("sorted", 1))},
    {EBB_OP("Compress", "Tb", 2, "T", infer_compress), .flags = EBB_SCHEMA_SIZED_BY_DATA,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("axis", INT))},
    {EBB_OP("Unique", "T", 1, "Tlll", infer_unique), .flags = EBB_SCHEMA_SIZED_BY_DATA,
     .attributes = EBB_ATTRIBUTES(EBB_MAY_HAVE("axis", INT), EBB_INT("sorted", 1))},
    {EBB_OP("NonMaxSuppression", "fflff", 2, "l", infer_non_max_suppression),
     .flags = EBB_SCHEMA_SIZED_BY_DATA,
     .attributes = EBB_ATTRIBUTES(EBB_INT("center_point_box", 0))},
    {0},
};
