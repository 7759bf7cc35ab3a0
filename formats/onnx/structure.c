#include "formats/onnx/structure.h"

#include <unistd.h>

#include "core/base/checked.h"
#include "formats/onnx/layouts.h"

enum {
    LEAST_ENTERED_BYTES = 8 << 10, /* a smaller message is copied whole */
    MOST_HEADER_BYTES = 32,        /* a tag and a number */
    /* A body is three messages down. Deeper ones are copied whole, for the importer to refuse. */
    MOST_DEPTH = 3 * (EBB_MAX_NESTING + 2)
};

enum { OTHER, MODEL, FUNCTION, GRAPH, NODE, ATTRIBUTE, TENSOR, ELEMENTS };

/* The ways from a model to its tensors' elements, by message and field. Varints must be decoded,
 * so the fields that have those are not here. */
static const uint8_t contents[ELEMENTS][EBB_PB_FIELDS] = {
    [MODEL] = {[MODEL_GRAPH] = GRAPH, [MODEL_FUNCTION] = FUNCTION},
    [FUNCTION] = {[FUNCTION_NODE] = NODE, [FUNCTION_DEFAULT] = ATTRIBUTE},
    [GRAPH] = {[GRAPH_NODE] = NODE, [GRAPH_INITIALIZER] = TENSOR},
    [NODE] = {[NODE_ATTRIBUTE] = ATTRIBUTE},
    [ATTRIBUTE] = {[ATTRIBUTE_TENSOR] = TENSOR, [ATTRIBUTE_GRAPH] = GRAPH},
    [TENSOR] = {[TENSOR_RAW] = ELEMENTS, [TENSOR_FLOATS] = ELEMENTS, [TENSOR_DOUBLES] = ELEMENTS},
};

/* Copies the pages that hold these bytes, but for those that it has passed. */
static ebb_status copy(ebb_onnx_structure *self, const uint8_t *bytes, size_t size,
                       ebb_error *error) {
    const size_t page = (size_t)getpagesize();
    const size_t offset = (size_t)(bytes - self->data);
    const size_t begin = offset < self->copied_to ? self->copied_to : offset - offset % page;
    const size_t end = ebb_round_up(offset + size, page);
    if (begin >= end) {
        return EBB_OK;
    }
    EBB_TRY(ebb_ledger_charge(&self->module->region.tag, end - begin, error));
    self->charged_bytes += end - begin;
    self->copied_to = end;
    return ebb_module_read_file(self->module, begin, self->data + begin,
                                (end < self->size ? end : self->size) - begin, error);
}

static ebb_status copy_message(ebb_onnx_structure *self, int kind, ebb_bytes message, int depth,
                               ebb_error *error) {
    if (kind == OTHER || message.size < LEAST_ENTERED_BYTES || depth > MOST_DEPTH) {
        return copy(self, message.data, message.size, error);
    }
    const size_t copied_before = self->copied_to;
    bool has_elements = false;
    for (ebb_bytes rest = message; rest.size;) {
        EBB_TRY(copy(self, rest.data, rest.size < MOST_HEADER_BYTES ? rest.size : MOST_HEADER_BYTES,
                     error));
        uint32_t field = 0;
        ebb_bytes content;
        if (!ebb_pb_take_field(&rest, &field, &content)) {
            break;
        }
        const int inner = field < EBB_PB_FIELDS ? contents[kind][field] : OTHER;
        if (inner == ELEMENTS && has_elements) { /* in several parts, which have to be joined */
            self->copied_to = copied_before;
            return copy(self, message.data, message.size, error);
        }
        has_elements |= inner == ELEMENTS;
        EBB_TRY(inner == ELEMENTS ? EBB_OK : copy_message(self, inner, content, depth + 1, error));
    }
    return EBB_OK;
}

ebb_status ebb_onnx_structure_read(ebb_onnx_structure *self, const ebb_module *module, size_t size,
                                   ebb_error *error) {
    *self =
        (ebb_onnx_structure){.module = module, .data = ebb_map_blank(size, error), .size = size};
    return self->data ? copy_message(self, MODEL, (ebb_bytes){self->data, size}, 0, error)
                      : EBB_ERROR_MEMORY;
}

void ebb_onnx_structure_release(ebb_onnx_structure *self) {
    if (self->data) {
        ebb_unmap_blank(self->data, self->size);
        ebb_ledger_refund(&self->module->region.tag, self->charged_bytes);
    }
}
