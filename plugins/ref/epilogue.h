/* The end of a convolution or matrix product: bias, residual and activation, then the store. */
#ifndef EBB_PLUGINS_REF_EPILOGUE_H
#define EBB_PLUGINS_REF_EPILOGUE_H

#include "plugins/ref/formulas.h"

enum { REF_BIAS = 2, REF_RESIDUAL = 3 }; /* the inputs of the fused ops */

typedef struct ref_epilogue {
    const ebb_operand *output;
    const ebb_operand *bias; /* each of these three may be NULL */
    const ebb_operand *residual;
    const ref_formula *activation;
    double alpha;
    double beta;
    double scale;
    double shift;
} ref_epilogue;

/* For `accept`: whether the op's activation is one that this backend knows. */
int32_t ref_accept_activation(const ebb_step *step);

/* It suits the ops that are not fused too, as they have no residual and no activation. */
ref_epilogue ref_epilogue_of(const ebb_step *step);

/* Elements of an operand, by their place in its memory. */
typedef struct ref_place {
    int64_t offset;
    int64_t stride;
} ref_place;

/* Finishes a block of sums at most, which are dense and of a wide type, and overwrites them. */
void ref_finish(const ref_epilogue *epilogue, ref_span sums, int64_t count, ref_place bias,
                ref_place output);

#endif
