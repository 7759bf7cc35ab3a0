/* Translations of quantisation, normalisation, pooling and loss ops. */
#include "formats/onnx/tensor.h"
#include "formats/onnx/translations.h"

/* Unchanged, but only the importer knows the names of the types that the IR lacks. */
ebb_status ebb_onnx_output_dtype(ebb_onnx_draft *draft) {
    int64_t type = 0;
    EBB_TRY(ebb_onnx_take_int(draft, "output_dtype", &type));
    EBB_TRY(type ? ebb_onnx_check_dtype(type, draft->error) : EBB_OK);
    return ebb_onnx_set_int(draft, "output_dtype", type);
}
