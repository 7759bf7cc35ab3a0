/* ONNX files in, IR out. Older opsets are translated to the IR's one meaning of each op.
 * The module comes initialised and empty, and is left unverified. On failure, destroy it. */
#ifndef EBB_FORMATS_ONNX_ONNX_H
#define EBB_FORMATS_ONNX_ONNX_H

#include "core/graph/graph.h"

/* Weights are not read: constants point into the file, which the module keeps open. */
EBB_MUST_CHECK ebb_status ebb_onnx_import_file(ebb_module *module, const char *path,
                                               ebb_error *error);

/* Constants point into `bytes`. External data is looked for in `data_dir`, which may be NULL. */
EBB_MUST_CHECK ebb_status ebb_onnx_import_bytes(ebb_module *module, const void *bytes, size_t size,
                                                const char *data_dir, ebb_error *error);

/* A serialised TensorProto, as a stored constant of the module. */
EBB_MUST_CHECK ebb_status ebb_onnx_import_tensor(ebb_module *module, const void *bytes, size_t size,
                                                 ebb_value **out_constant, ebb_error *error);

#endif
