/* Ops that read an image at places that another input gives: regions, or a grid of points. */
#include <inttypes.h>

#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"
#include "core/graph/ops/window.h"

#define MAX_SAMPLING_RATIO 1024

/* Input 1 has a row of `columns` numbers for each region. */
static ebb_status infer_regions(const ebb_inference *inference, int64_t columns,
                                const ebb_list *size, ebb_error *error) {
    const ebb_shape *image = ebb_input_shape(inference, 0);
    ebb_shape regions = {2, {EBB_UNKNOWN, columns}};
    EBB_TRY(ebb_require_rank(image, "the input", 4, 4, error));
    EBB_TRY(ebb_require_shape(inference, 1, "rois", &regions, error));
    EBB_TRY(ebb_require_count(size, 2, error));
    EBB_TRY(ebb_require_range(size, 1, INT32_MAX, error));
    *ebb_output_shape(inference) = (ebb_shape){
        4, {regions.dims[0], image->dims[EBB_CHANNEL_AXIS], size->values[0], size->values[1]}};
    return EBB_OK;
}

static ebb_status infer_roi_align(const ebb_inference *inference, ebb_error *error) {
    const ebb_op *op = inference->op;
    const int64_t ratio = ebb_op_int(op, "sampling_ratio");
    if (ratio < 0 || ratio > MAX_SAMPLING_RATIO) {
        return EBB_REFUSE(error, "sampling_ratio must be from 0 to %d, not %" PRId64,
                          MAX_SAMPLING_RATIO, ratio);
    }
    const ebb_list size = {
        .what = "the output's height and width",
        .known = true,
        .count = 2,
        .values = {ebb_op_int(op, "output_height"), ebb_op_int(op, "output_width")}};
    EBB_TRY(infer_regions(inference, 4, &size, error));
    return ebb_require_vector(inference, 2, "batch_indices", ebb_output_shape(inference)->dims[0],
                              error);
}

static ebb_status infer_max_roi_pool(const ebb_inference *inference, ebb_error *error) {
    ebb_list size;
    EBB_TRY(ebb_read_attribute_list(inference, "pooled_shape", &size, error));
    return infer_regions(inference, 5, &size, error);
}

static ebb_status infer_grid_sample(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *image = ebb_input_shape(inference, 0);
    bool align_corners = false;
    ebb_shape grid;
    EBB_TRY(ebb_read_flag(inference, "align_corners", &align_corners, error));
    EBB_TRY(ebb_require_spatial_input(inference, error));
    EBB_TRY(ebb_set_rank(&grid, image->rank, error));
    grid.dims[EBB_BATCH_AXIS] = image->dims[EBB_BATCH_AXIS];
    grid.dims[grid.rank - 1] = image->rank - EBB_FIRST_SPATIAL_AXIS;
    EBB_TRY(ebb_require_shape(inference, 1, "the grid", &grid, error));
    ebb_shape *output = ebb_output_shape(inference);
    *output = (ebb_shape){2, {grid.dims[EBB_BATCH_AXIS], image->dims[EBB_CHANNEL_AXIS]}};
    for (int32_t axis = 1; axis < grid.rank - 1; axis++) {
        ebb_append_dim(output, grid.dims[axis]);
    }
    return EBB_OK;
}

static ebb_status infer_sample_axis(const ebb_inference *inference, ebb_error *error) {
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    int32_t axis = 0;
    EBB_TRY(ebb_require_spatial_input(inference, error));
    EBB_TRY(ebb_read_axis(inference, output->rank, &axis, error));
    ebb_shape points = {2, {output->dims[EBB_BATCH_AXIS], EBB_UNKNOWN}};
    EBB_TRY(ebb_require_shape(inference, 1, "the coordinates", &points, error));
    output->dims[axis] = points.dims[1];
    return axis == EBB_BATCH_AXIS ? EBB_REFUSE(error, "axis 0 is the batch") : EBB_OK;
}

static ebb_status infer_affine_grid(const ebb_inference *inference, ebb_error *error) {
    bool align_corners = false;
    ebb_shape image;
    EBB_TRY(ebb_read_flag(inference, "align_corners", &align_corners, error));
    EBB_TRY(ebb_read_input_shape(inference, 1, &image, error));
    if (image.rank < 0) {
        return EBB_OK;
    }
    EBB_TRY(ebb_require_rank(&image, "the image that size describes", 4, 5, error));
    const int32_t spatial_rank = image.rank - EBB_FIRST_SPATIAL_AXIS;
    ebb_shape theta = {3, {image.dims[EBB_BATCH_AXIS], spatial_rank, spatial_rank + 1}};
    EBB_TRY(ebb_require_shape(inference, 0, "theta", &theta, error));
    ebb_shape *output = ebb_output_shape(inference);
    *output = (ebb_shape){1, {theta.dims[EBB_BATCH_AXIS]}};
    for (int32_t axis = EBB_FIRST_SPATIAL_AXIS; axis < image.rank; axis++) {
        ebb_append_dim(output, image.dims[axis]);
    }
    ebb_append_dim(output, spatial_rank);
    return EBB_OK;
}

static ebb_cut tile_grid(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                         ebb_window *out_window) {
    (void)out_window;
    (void)whole;
    out_inputs[0] = out_inputs[1] = output;
    return output.axis == 0 ? EBB_CUT : EBB_NO_CUT;
}

#define GRID_ATTRIBUTES                                                                            \
    EBB_INT("align_corners", 0), EBB_CHOICE("mode", "linear", "nearest", "cubic"),                 \
        EBB_CHOICE("padding_mode", "zeros", "border", "reflection")

const ebb_schema ebb_sampling_schemas[] = {
    {EBB_OP("RoiAlign", "FFl", 3, "F", infer_roi_align), .layout_inputs = EBB_INPUT(0),
     .attributes = EBB_ATTRIBUTES(
         EBB_CHOICE("coordinate_transformation_mode", "half_pixel", "output_half_pixel"),
         EBB_CHOICE("mode", "avg", "max"), EBB_INT("output_height", 1), EBB_INT("output_width", 1),
         EBB_INT("sampling_ratio", 0), EBB_FLOAT("spatial_scale", 1.0F))},
    {EBB_OP("MaxRoiPool", "FF", 2, "F", infer_max_roi_pool), .layout_inputs = EBB_INPUT(0),
     .attributes =
         EBB_ATTRIBUTES(EBB_MUST_HAVE("pooled_shape", INTS), EBB_FLOAT("spatial_scale", 1.0F))},
    {EBB_OP("GridSample", "TF", 2, "T", infer_grid_sample), .tile = tile_grid,
     .layout_inputs = EBB_INPUT(0), .attributes = EBB_ATTRIBUTES(GRID_ATTRIBUTES)},
    {EBB_OP("SampleAxis", "TF", 2, "T", infer_sample_axis), .domain = EBB_DOMAIN,
     .attributes = EBB_ATTRIBUTES(GRID_ATTRIBUTES, EBB_MUST_HAVE("axis", INT))},
    {EBB_OP("AffineGrid", "Fl", 2, "F", infer_affine_grid), .host_inputs = EBB_INPUT(1),
     .attributes = EBB_ATTRIBUTES(EBB_INT("align_corners", 0))},
    {0},
};
