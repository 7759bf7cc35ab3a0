#include "core/graph/containers.h"

ebb_status ebb_check_kind(const ebb_value *value, uint8_t kind, const char *role,
                          ebb_error *error) {
    static const char *const names[] = {"a tensor", "a sequence", "an optional tensor",
                                        "an optional sequence"};
    if (value && value->kind != kind) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "%s '%.160s' is %s, but must be %s", role,
                        value->name, names[value->kind], names[kind]);
    }
    return EBB_OK;
}

ebb_status ebb_verify_kinds(ebb_node *node, ebb_error *error) {
    const ebb_value *first = node->input_count ? node->inputs[0] : NULL;
    const uint8_t given = first ? first->kind : EBB_KIND_TENSOR;
    if (given != EBB_KIND_TENSOR && ebb_node_is(node, "", "Identity")) {
        node->schema = ebb_schema_find(EBB_DOMAIN, "PassOn"); /* only a tensor has views */
    }
    const ebb_container_op *op =
        ebb_node_has(node, EBB_SCHEMA_CONTAINER) ? node->schema->data : NULL;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const uint8_t kind = op && i == 0 ? op->takes | (given & op->ignores) : EBB_KIND_TENSOR;
        EBB_TRY(ebb_check_kind(node->inputs[i], kind, "the input", error));
    }
    if (!op || !node->output_count || !node->outputs[0]) {
        return EBB_OK;
    }
    ebb_value *output = node->outputs[0];
    output->kind = (given & op->keeps) | op->adds;
    if (!first && ebb_op_int(&node->op, "of_sequence")) {
        output->kind |= EBB_KIND_SEQUENCE;
    }
    /* Shape rules wait until the elements' rank is known, and these two need not. */
    if (op->action == EBB_CONTAINER_LENGTH || op->action == EBB_CONTAINER_HAS_ELEMENT) {
        output->tensor.shape.rank = 0;
    }
    return EBB_OK;
}
