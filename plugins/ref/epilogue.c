#include "plugins/ref/epilogue.h"

#include "plugins/common/activation.h"

static const ref_formula *const activations[EBB_ACTIVATION_UNKNOWN + 1] = {
    [EBB_ACTIVATION_RELU] = &ref_relu,
    [EBB_ACTIVATION_SIGMOID] = &ref_sigmoid,
    [EBB_ACTIVATION_TANH] = &ref_tanh,
    [EBB_ACTIVATION_HARD_SWISH] = &ref_hard_swish,
    [EBB_ACTIVATION_GELU] = &ref_gelu,
    [EBB_ACTIVATION_GELU_TANH] = &ref_gelu_tanh,
    [EBB_ACTIVATION_LEAKY_RELU] = &ref_leaky_relu,
    [EBB_ACTIVATION_SWISH] = &ref_swish,
    [EBB_ACTIVATION_HARD_SIGMOID] = &ref_hard_sigmoid,
    [EBB_ACTIVATION_CLIP] = &ref_clip_fixed,
};

int32_t ref_accept_activation(const ebb_step *step) {
    const ebb_activation activation = ebb_op_scaled_activation(step->op);
    return (activation.kind == EBB_ACTIVATION_NONE && !ebb_activation_is_scaled(&activation)) ||
           (activations[activation.kind] && ref_is_real(step->inputs[0]->dtype));
}

ref_epilogue ref_epilogue_of(const ebb_step *step) {
    ebb_activation activation = ebb_op_scaled_activation(step->op);
    return (ref_epilogue){.output = step->outputs[0],
                          .bias = ebb_input_of(step, REF_BIAS),
                          .residual = ebb_input_of(step, REF_RESIDUAL),
                          .activation = activations[activation.kind],
                          .alpha = activation.alpha,
                          .beta = activation.beta,
                          .scale = activation.scale,
                          .shift = activation.shift};
}

static void add_operand(ref_span sums, int64_t count, const ebb_operand *operand, ref_place place) {
    if (operand) {
        ref_buffer terms;
        ref_convert(ref_dense(&terms, sums.dtype), ref_span_of(operand, place.offset, place.stride),
                    count);
        ref_update(&ref_add, sums.dtype, sums.data, &terms, count);
    }
}

void ref_finish(const ref_epilogue *epilogue, ref_span sums, int64_t count, ref_place bias,
                ref_place output) {
    add_operand(sums, count, epilogue->bias, bias);
    add_operand(sums, count, epilogue->residual, output);
    if (epilogue->activation) {
        epilogue->activation->float64(&(ref_block){.count = count,
                                                   .out = sums.data,
                                                   .in = {sums.data},
                                                   .alpha = epilogue->alpha,
                                                   .beta = epilogue->beta});
        double *values = sums.data;
        for (int64_t i = 0; (epilogue->scale != 1 || epilogue->shift != 0) && i < count; i++) {
            values[i] = values[i] * epilogue->scale + epilogue->shift;
        }
    }
    ref_convert(ref_span_of(epilogue->output, output.offset, output.stride), sums, count);
}
