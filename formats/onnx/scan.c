/* The IR's Scan has both of ONNX's forms (see core/graph/scan.h). */
#include "formats/onnx/translations.h"

ebb_status ebb_onnx_scan_8(ebb_onnx_draft *draft) {
    for (ebb_onnx_attribute *at = draft->attributes; at; at = at->next) {
        if (strncmp(at->value.name, "scan_", strlen("scan_")) == 0) {
            return EBB_FAIL(draft->error, EBB_ERROR_MODEL,
                            "it has no attribute '%.160s' before opset 9", at->value.name);
        }
        if (strcmp(at->value.name, "directions") == 0) {
            at->value.name = "scan_input_directions";
        }
    }
    return ebb_onnx_set_int(draft, "batched", 1);
}

ebb_status ebb_onnx_scan(ebb_onnx_draft *draft) {
    ebb_value **inputs = ebb_onnx_scratch(
        draft->importer, draft->input_count + EBB_ONNX_DRAFT_INPUTS, sizeof *inputs);
    if (!inputs) {
        return EBB_ERROR_MEMORY;
    }
    memcpy(inputs + 1, draft->inputs, draft->input_count * sizeof *inputs); /* no lengths */
    draft->inputs = inputs;
    draft->input_count++;
    return ebb_onnx_set_int(draft, "batched", 0);
}
