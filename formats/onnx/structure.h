/* A private copy of a model's file, with holes where its large weights are. Parsing a mapping of
 * the file itself would end in a signal if that were cut short, and worse if it were rewritten. */
#ifndef EBB_FORMATS_ONNX_STRUCTURE_H
#define EBB_FORMATS_ONNX_STRUCTURE_H

#include "core/graph/graph.h"
#include "formats/bytes.h"

typedef struct ebb_onnx_structure {
    const ebb_module *module;
    uint8_t *data; /* everything is at its offset in the file */
    size_t size;
    size_t copied_to;
    uint64_t charged_bytes;
} ebb_onnx_structure;

/* Copies the module's file, which had `size` bytes when it was opened. Damage is left for the
 * importer to find. Release it even if this fails. */
EBB_MUST_CHECK ebb_status ebb_onnx_structure_read(ebb_onnx_structure *self,
                                                  const ebb_module *module, size_t size,
                                                  ebb_error *error);
void ebb_onnx_structure_release(ebb_onnx_structure *self);

#endif
