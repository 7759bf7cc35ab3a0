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
