#include "sparsemax.h"

#include "formula.h"

/* A row loses a threshold, and stops at 0. The threshold is the greatest, over k, of what the sum
 * of its k largest exceeds 1 by, shared among those k. */
static ebb_status forward(ebb_function_call *call, ebb_variable *const *inputs,
                          ebb_variable **outputs, ebb_error *error) {
    formula f = {.eager = call->eager, .error = error};
    const int64_t length = ebb_tensor_dims(ebb_variable_description(inputs[0]))[1];
    ebb_variable *columns = integer(&f, length);
    ebb_variable *axis = integer(&f, -1);
    ebb_variable *one = number(&f, 1);
    ebb_variable *sums = apply_op(&f, "CumSum", apply_op(&f, "TopK", inputs[0], columns), axis);
    ebb_variable *counts = apply_op(&f, "CumSum", apply_op(&f, "Expand", one, columns), axis);
    ebb_variable *shares = apply_op(&f, "Div", apply_op(&f, "Sub", sums, one), counts);
    ebb_variable *threshold = apply_op(&f, "ReduceMax", shares, axis);
    ebb_variable *result = apply_op(&f, "Relu", apply_op(&f, "Sub", inputs[0], threshold), NULL);
    TRY(&f, ebb_function_save_for_backward(call, &result, 1, error));
    return conclude(&f, result, outputs);
}

/* Where the result is not 0, the gradient less its mean there. */
static ebb_status backward(const ebb_function_call *call, ebb_variable *const *output_grads,
                           ebb_variable **input_grads, ebb_error *error) {
    formula f = {.eager = call->eager, .error = error};
    ebb_variable *axis = integer(&f, -1);
    ebb_variable *zero = number(&f, 0);
    ebb_variable *is_zero = apply_op(&f, "Equal", call->saved[0], zero);
    TRY(&f, ebb_variable_assign(output_grads[0], is_zero, zero, error));
    ebb_variable *count =
        apply_op(&f, "ReduceSum", apply_op(&f, "Sign", call->saved[0], NULL), axis);
    ebb_variable *mean =
        apply_op(&f, "Div", apply_op(&f, "ReduceSum", output_grads[0], axis), count);
    ebb_variable *grad = apply_op(&f, "Sub", output_grads[0], mean);
    TRY(&f, ebb_variable_assign(grad, is_zero, zero, error));
    return conclude(&f, grad, input_grads);
}

const ebb_function sparsemax = {.struct_size = sizeof(ebb_function),
                                .name = "sparsemax",
                                .forward = forward,
                                .backward = backward};

ebb_status predict(ebb_eager *eager, ebb_variable *const *weights, ebb_variable *features,
                   ebb_variable **out_scores, ebb_error *error) {
    formula f = {.eager = eager, .error = error};
    ebb_variable *interest = apply_op(&f, "MatMul", features, weights[ATTENTION]);
    ebb_variable **mask = &f.results[f.count++];
    TRY(&f, ebb_eager_apply(eager, &sparsemax, NULL, &interest, 1, mask, 1, error));
    ebb_variable *chosen = apply_op(&f, "Mul", *mask, features);
    return conclude(&f, apply_op(&f, "MatMul", chosen, weights[CLASSIFIER]), out_scores);
}

ebb_status train(ebb_eager *eager, ebb_variable *const *weights, ebb_optimizer *optimizer,
                 ebb_variable *features, ebb_variable *labels, float *out_loss, ebb_error *error) {
    static const ebb_optimizer_options options = {.struct_size = sizeof options,
                                                  .learning_rate = 0.02,
                                                  .momentum = 0.9,
                                                  .beta2 = 0.999,
                                                  .epsilon = 1e-8};
    formula f = {.eager = eager, .error = error};
    ebb_variable **scores = &f.results[f.count++];
    TRY(&f, predict(eager, weights, features, scores, error));
    ebb_variable *loss = apply_op(&f, "NegativeLogLikelihoodLoss",
                                  apply_op(&f, "LogSoftmax", *scores, NULL), labels);
    for (size_t i = 0; i < WEIGHT_COUNT; i++) {
        TRY(&f, ebb_variable_set_grad(weights[i], NULL, error));
    }
    TRY(&f, ebb_variable_backward(loss, NULL, 0, error));
    TRY(&f, ebb_optimizer_step(optimizer, &options, error));
    ebb_tensor *value = NULL;
    TRY(&f, ebb_variable_read(loss, &value, error));
    if (value) {
        *out_loss = *(const float *)ebb_tensor_data(value);
    }
    ebb_tensor_release(value);
    return conclude(&f, NULL, NULL);
}
