#include "formats/import.h"

#include "formats/onnx/onnx.h"
#include "formats/paddle/paddle.h"

ebb_status ebb_import_model(ebb_module *module, const ebb_model_source *source, ebb_error *error) {
    if (ebb_paddle_recognises(source)) {
        return ebb_paddle_import(module, source, error);
    }
    EBB_TRY(source->path ? ebb_onnx_import_file(module, source->path, error)
                         : ebb_onnx_import_bytes(module, source->bytes.data, source->bytes.size,
                                                 source->data_dir, error));
    if (source->weights.size || source->weights_path) {
        return EBB_FAIL(error, EBB_ERROR_MODEL,
                        "weights were given apart, but it is an ONNX model, which has its own");
    }
    return EBB_OK;
}
