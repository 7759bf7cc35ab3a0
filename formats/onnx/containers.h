/* Translations of the ops that name an element type in an attribute. */
#ifndef EBB_FORMATS_ONNX_CONTAINERS_H
#define EBB_FORMATS_ONNX_CONTAINERS_H

#include "formats/onnx/draft.h"

ebb_status ebb_onnx_sequence_empty(ebb_onnx_draft *draft);
ebb_status ebb_onnx_optional(ebb_onnx_draft *draft);

#endif
