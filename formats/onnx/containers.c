/* Translations of the ops that name an element type in an attribute. */
#include "formats/onnx/ports.h"
#include "formats/onnx/tensor.h"
#include "formats/onnx/translations.h"

ebb_status ebb_onnx_sequence_empty(ebb_onnx_draft *draft) {
    int64_t dtype = EBB_FLOAT32;
    EBB_TRY(ebb_onnx_take_int(draft, "dtype", &dtype));
    EBB_TRY(ebb_onnx_check_dtype(dtype, draft->error));
    return ebb_onnx_set_int(draft, "dtype", dtype);
}

ebb_status ebb_onnx_optional(ebb_onnx_draft *draft) {
    ebb_onnx_attribute *type = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, "type", EBB_ONNX_ATTRIBUTE_TYPE, &type,
                                    draft->error));
    if (draft->inputs[0]) {
        return EBB_OK;
    }
    if (!type) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "needs an input or the attribute 'type'");
    }
    ebb_dtype dtype = EBB_DTYPE_NONE;
    bool is_sequence = false;
    EBB_TRY(ebb_onnx_read_element_type(draft->importer, type->message, &dtype, &is_sequence));
    EBB_TRY(ebb_onnx_set_int(draft, "dtype", dtype));
    return ebb_onnx_set_int(draft, "of_sequence", is_sequence);
}
