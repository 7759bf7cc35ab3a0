/* RNN, GRU and LSTM: their activations go from names to numbers, and each gets an alpha and a beta.
 * A file lists those only for the functions that take them, and may leave any of the lists out. */
#include "core/graph/ops/recurrent.h"

#include <strings.h>

#include "formats/onnx/translations.h"

static const struct {
    const char *name;
    int parameter_count; /* alpha, then beta */
    float defaults[2];
} functions[EBB_GATE_FUNCTIONS] = {
    [EBB_GATE_SIGMOID] = {"Sigmoid", 0, {0}},
    [EBB_GATE_TANH] = {"Tanh", 0, {0}},
    [EBB_GATE_RELU] = {"Relu", 0, {0}},
    [EBB_GATE_AFFINE] = {"Affine", 2, {1, 0}},
    [EBB_GATE_LEAKY_RELU] = {"LeakyRelu", 1, {0.01F}},
    [EBB_GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {1}},
    [EBB_GATE_SCALED_TANH] = {"ScaledTanh", 2, {1, 1}},
    [EBB_GATE_HARD_SIGMOID] = {"HardSigmoid", 2, {0.2F, 0.5F}},
    [EBB_GATE_ELU] = {"Elu", 1, {1}},
    [EBB_GATE_SOFTSIGN] = {"Softsign", 0, {0}},
    [EBB_GATE_SOFTPLUS] = {"Softplus", 0, {0}},
};

/* Exporters differ in how they capitalise. */
static ebb_status find_function(ebb_bytes name, int64_t *out_number, ebb_error *error) {
    for (int64_t i = 0; i < EBB_GATE_FUNCTIONS; i++) {
        if (strlen(functions[i].name) == name.size &&
            strncasecmp(functions[i].name, (const char *)name.data, name.size) == 0) {
            *out_number = i;
            return EBB_OK;
        }
    }
    return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "the activation '%.*s' is not supported",
                    EBB_QUOTE(name));
}

/* Replaces the defaults in `numbers` with the file's functions, if it names any. */
static ebb_status read_functions(ebb_onnx_draft *draft, int64_t *numbers, int64_t count) {
    ebb_onnx_attribute *names = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, "activations", EBB_ONNX_ATTRIBUTE_STRINGS,
                                    &names, draft->error));
    ebb_pb_cursor cursor = names ? names->strings : (ebb_pb_cursor){0};
    size_t given = 0;
    for (ebb_bytes name; names && ebb_pb_next(&cursor, &name); given++) {
        EBB_TRY(given < (size_t)count ? find_function(name, &numbers[given], draft->error)
                                      : EBB_OK);
    }
    /* RNN's default has two names whatever the direction, and exporters copy it. */
    if (given != 0 && given != (size_t)count && !(count == 1 && given == 2)) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL,
                        "activations must have %d entries, but has %zu", (int)count, given);
    }
    return EBB_OK;
}

/* `which` is 0 for the alphas and 1 for the betas. */
static ebb_status spread_parameters(ebb_onnx_draft *draft, const char *name, int which,
                                    const int64_t *numbers, int64_t count) {
    ebb_onnx_attribute *given = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, name, EBB_ATTRIBUTE_FLOATS, &given,
                                    draft->error));
    float *values = ebb_onnx_scratch(draft->importer, (size_t)count, sizeof *values);
    if (!values) {
        return EBB_ERROR_MEMORY;
    }
    for (int64_t i = 0, used = 0; i < count; i++) {
        const bool takes_next =
            which < functions[numbers[i]].parameter_count && given && used < given->value.count;
        values[i] =
            takes_next ? given->value.floats[used++] : functions[numbers[i]].defaults[which];
    }
    return ebb_onnx_set_attribute(
        draft, (ebb_attribute){
                   .kind = EBB_ATTRIBUTE_FLOATS, .name = name, .count = count, .floats = values});
}

ebb_status ebb_onnx_recurrent(ebb_onnx_draft *draft) {
    const char *direction = "forward";
    EBB_TRY(ebb_onnx_take_string(draft, "direction", &direction));
    EBB_TRY(ebb_onnx_set_string(draft, "direction", direction));
    if (draft->importer->opset < 7) { /* it only said whether Y could be left out */
        ebb_onnx_remove_attribute(&draft->attributes, "output_sequence");
    }
    const int64_t each = strcmp(draft->op, "LSTM") == 0 ? 3 : strcmp(draft->op, "GRU") == 0 ? 2 : 1;
    const int64_t count = strcmp(direction, "bidirectional") == 0 ? 2 * each : each;
    int64_t *numbers = ebb_onnx_scratch(draft->importer, (size_t)count, sizeof *numbers);
    if (!numbers) {
        return EBB_ERROR_MEMORY;
    }
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = each > 1 && i % each == 0 ? EBB_GATE_SIGMOID : EBB_GATE_TANH;
    }
    EBB_TRY(read_functions(draft, numbers, count));
    EBB_TRY(spread_parameters(draft, "activation_alpha", 0, numbers, count));
    EBB_TRY(spread_parameters(draft, "activation_beta", 1, numbers, count));
    return ebb_onnx_set_attribute(draft, (ebb_attribute){.kind = EBB_ATTRIBUTE_INTS,
                                                         .name = "activations",
                                                         .count = count,
                                                         .ints = numbers});
}
