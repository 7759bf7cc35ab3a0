/* ValueInfoProtos: the inputs and outputs of graphs. */
#ifndef EBB_FORMATS_ONNX_PORTS_H
#define EBB_FORMATS_ONNX_PORTS_H

#include "formats/onnx/importer.h"

EBB_MUST_CHECK ebb_status ebb_onnx_port_name(ebb_bytes info, ebb_bytes *out_name, ebb_error *error);

/* An input of the main graph, with the type and shape that it declares. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_input(ebb_onnx_importer *importer, ebb_bytes info,
                                              ebb_port *out_port, ebb_tensor *out_tensor);

/* An output of the main graph. Only names are kept, since declared shapes are often stale. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_output(ebb_onnx_importer *importer, ebb_bytes info,
                                               ebb_port *out_port);

/* Its rank is unknown if the value is no tensor, or declares no shape. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_declared_shape(ebb_onnx_importer *importer, ebb_bytes info,
                                                       ebb_shape *out_shape);

/* The element type of a TypeProto that is a tensor or a sequence of tensors. */
EBB_MUST_CHECK ebb_status ebb_onnx_read_element_type(ebb_onnx_importer *importer, ebb_bytes bytes,
                                                     ebb_dtype *out_dtype, bool *out_is_sequence);

#endif
