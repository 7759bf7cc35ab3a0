/* Upsample, and the older forms of Resize. */
#include "formats/onnx/translations.h"

enum { RESIZE_ROI = 1, RESIZE_SCALES = 2, RESIZE_SIZES = 3 };

/* Before opset 11 the scales came second, and output position x read the input at x / scale. */
static ebb_status become_resize(ebb_onnx_draft *draft, ebb_value *scales, const char *rounding) {
    if (!scales) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "its scales are missing");
    }
    draft->op = "Resize";
    draft->inputs[RESIZE_ROI] = NULL;
    ebb_onnx_set_input(draft, RESIZE_SCALES, scales);
    EBB_TRY(ebb_onnx_set_string(draft, "coordinate_transformation_mode", "asymmetric"));
    return ebb_onnx_set_string(draft, "nearest_mode", rounding);
}

/* Takes the mode, under today's name for it, and says whether it is "nearest". */
static ebb_status read_mode(ebb_onnx_draft *draft, bool *out_nearest) {
    const char *mode = "nearest";
    EBB_TRY(ebb_onnx_take_string(draft, "mode", &mode));
    *out_nearest = strcmp(mode, "nearest") == 0;
    return ebb_onnx_set_string(draft, "mode", strcmp(mode, "bilinear") == 0 ? "linear" : mode);
}

ebb_status ebb_onnx_upsample(ebb_onnx_draft *draft) {
    bool nearest = false;
    EBB_TRY(read_mode(draft, &nearest));
    return become_resize(draft, draft->inputs[1], "floor");
}

ebb_status ebb_onnx_upsample_7(ebb_onnx_draft *draft) {
    ebb_onnx_attribute *scales = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, "scales", EBB_ATTRIBUTE_FLOATS, &scales,
                                    draft->error));
    if (scales) {
        EBB_TRY(ebb_onnx_make_constant(draft, EBB_FLOAT32, scales->value.floats,
                                       scales->value.count, &draft->inputs[1]));
    }
    return ebb_onnx_upsample(draft);
}

ebb_status ebb_onnx_upsample_1(ebb_onnx_draft *draft) {
    float scales[] = {1, 1, 0, 0};
    EBB_TRY(ebb_onnx_take_float(draft, "height_scale", &scales[2]));
    EBB_TRY(ebb_onnx_take_float(draft, "width_scale", &scales[3]));
    if (scales[2] != 0 && scales[3] != 0) {
        EBB_TRY(ebb_onnx_make_constant(draft, EBB_FLOAT32, scales, EBB_COUNT_OF(scales),
                                       &draft->inputs[1]));
    }
    return ebb_onnx_upsample(draft);
}

/* "nearest" rounded up on the axes that shrink and down on those that grow. Unless the scales
 * are known to do only one of the two, that takes a Resize for each. */
ebb_status ebb_onnx_resize_10(ebb_onnx_draft *draft) {
    bool nearest = false;
    EBB_TRY(read_mode(draft, &nearest));
    ebb_value *scales = draft->inputs[1];
    if (!scales || !nearest) {
        return become_resize(draft, scales, "floor");
    }
    bool shrinks = !scales->tensor.data;
    bool grows = !scales->tensor.data;
    for (int64_t i = 0; scales->tensor.data && i < ebb_shape_elements(&scales->tensor.shape); i++) {
        shrinks |= ebb_tensor_double_at(&scales->tensor, i) < 1;
        grows |= ebb_tensor_double_at(&scales->tensor, i) > 1;
    }
    if (!shrinks || !grows) {
        return become_resize(draft, scales, shrinks ? "ceil" : "floor");
    }
    ebb_value *one = NULL;
    ebb_value *down = NULL;
    ebb_value *up = NULL;
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_FLOAT32, &(float){1}, EBB_UNKNOWN, &one));
    EBB_TRY(ebb_onnx_emit_before(draft, "Min", scales, one, &down));
    EBB_TRY(ebb_onnx_emit_before(draft, "Max", scales, one, &up));
    EBB_TRY(become_resize(draft, down, "ceil"));
    EBB_TRY(ebb_onnx_emit_stage(draft));
    return become_resize(draft, up, "floor");
}

ebb_status ebb_onnx_resize(ebb_onnx_draft *draft) {
    /* Opset 11 could not leave these out, and exporters still pass empty tensors. */
    for (size_t i = RESIZE_ROI; i <= RESIZE_SIZES; i++) {
        if (draft->inputs[i] && ebb_shape_elements(&draft->inputs[i]->tensor.shape) == 0) {
            draft->inputs[i] = NULL;
        }
    }
    return EBB_OK;
}
