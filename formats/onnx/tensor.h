/* TensorProtos, as stored constants that point at their bytes wherever those can stay. */
#ifndef EBB_FORMATS_ONNX_TENSOR_H
#define EBB_FORMATS_ONNX_TENSOR_H

#include "formats/onnx/importer.h"

/* Refuses, by name, an ONNX element type that is no ebb_dtype. */
EBB_MUST_CHECK ebb_status ebb_onnx_check_dtype(int64_t type, ebb_error *error);

EBB_MUST_CHECK ebb_status ebb_onnx_tensor_name(ebb_bytes tensor, ebb_bytes *out_name,
                                               ebb_error *error);

/* The constant takes the tensor's own name if `name` is empty. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_tensor(ebb_onnx_importer *importer, ebb_bytes tensor,
                                               ebb_bytes name, ebb_value **out_constant);

/* Finds the `size` bytes that a tensor's external_data entries name. */
EBB_MUST_CHECK ebb_status ebb_onnx_locate_external(ebb_onnx_importer *importer,
                                                   ebb_pb_cursor entries, uint64_t size,
                                                   ebb_blob *out_blob);

#endif
