/* The older forms of the ops that scatter, select and sample. */
#include "formats/onnx/translations.h"

ebb_status ebb_onnx_scatter(ebb_onnx_draft *draft) {
    draft->op = "ScatterElements";
    return EBB_OK;
}

ebb_status ebb_onnx_top_k_1(ebb_onnx_draft *draft) {
    ebb_onnx_attribute *k = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, "k", EBB_ATTRIBUTE_INT, &k, draft->error));
    if (!k) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "the attribute 'k' is missing");
    }
    ebb_value *constant = NULL;
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_INT64, k->value.ints, 1, &constant));
    ebb_onnx_set_input(draft, 1, constant);
    return EBB_OK;
}

/* There was no attribute, and no shift by half a pixel. Some exporters wrote it early. */
ebb_status ebb_onnx_roi_align_10(ebb_onnx_draft *draft) {
    const char *coordinates = "output_half_pixel";
    EBB_TRY(ebb_onnx_take_string(draft, "coordinate_transformation_mode", &coordinates));
    return ebb_onnx_set_string(draft, "coordinate_transformation_mode", coordinates);
}

ebb_status ebb_onnx_grid_sample_16(ebb_onnx_draft *draft) {
    const char *mode = "bilinear";
    EBB_TRY(ebb_onnx_take_string(draft, "mode", &mode));
    const bool renamed = strcmp(mode, "bilinear") == 0 || strcmp(mode, "bicubic") == 0;
    return ebb_onnx_set_string(draft, "mode", renamed ? mode + strlen("bi") : mode);
}
