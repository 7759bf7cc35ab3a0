/* Applies a formula to operands of any type and layout, with broadcasting. */
#ifndef EBB_PLUGINS_REF_EXPRESSION_H
#define EBB_PLUGINS_REF_EXPRESSION_H

#include "plugins/ref/formulas.h"

typedef struct ref_expression {
    const ref_formula *formula;
    const ebb_operand *const *inputs;
    uint32_t input_count;
    bool folds;                /* the formula is binary, and joins any number of inputs */
    const ref_formula *finish; /* optional: a unary formula for the result */
    double alpha;
    double beta;
} ref_expression;

/* Computes output 0 of the step, which may share its memory with any of the inputs. */
ebb_status ref_evaluate(const ebb_step *step, const ref_expression *expression, ebb_error *error);

/* The elements of `input` that broadcast to those that `output` stores from `begin` on, as a dense
 * block of `dtype`: in the input's own memory if they are there, and in `buffer` otherwise. */
const void *ref_read_block(const ebb_operand *input, const ebb_operand *output, int64_t begin,
                           int64_t count, ebb_dtype dtype, ref_buffer *buffer);

#endif
