/* From an outline to the IR. */
#ifndef EBB_FORMATS_ONNX_BUILD_H
#define EBB_FORMATS_ONNX_BUILD_H

#include "formats/onnx/outline.h"

/* Builds the module's main graph and its ports. Every op of the outline must be supported. */
EBB_MUST_CHECK ebb_status ebb_onnx_build(ebb_onnx_importer *importer,
                                         const ebb_onnx_graph *outline);

/* The value of an initializer, or of a Constant node's output. It is made on first use, so one
 * that nothing uses costs nothing. */
EBB_MUST_CHECK ebb_status ebb_onnx_build_constant(ebb_onnx_importer *importer,
                                                  ebb_onnx_definition *constant);

#endif
