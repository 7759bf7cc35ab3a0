/* Matching arithmetic by what it means, so that the order and grouping of operands, and whether an
 * exporter divides or multiplies, make no difference. */
#ifndef EBB_CORE_PASSES_FORMULA_H
#define EBB_CORE_PASSES_FORMULA_H

#include "core/passes/match.h"

#define EBB_POLYNOMIAL_TERMS 4

typedef struct ebb_polynomial {
    double terms[EBB_POLYNOMIAL_TERMS]; /* the coefficients of 1, x, x^2 and x^3 */
} ebb_polynomial;

/* coefficient * input * gate, where the gate is some function of the input. */
typedef struct ebb_gated {
    ebb_match match;
    double coefficient;
    ebb_value *input;
    ebb_value *gate;
} ebb_gated;

/* If `root` ends a product of two tensors and some scalars, gives both ways to read it. */
bool ebb_match_gated(ebb_node *root, ebb_gated out_readings[2]);

/* Reads `value` as a polynomial in `variable`, spelled with Add, Mul, Div, Pow and scalars. */
bool ebb_match_polynomial(ebb_match *match, const ebb_value *value, const ebb_value *variable,
                          ebb_polynomial *out_polynomial);

/* Whether formulas of this type are fused. Those in float64 are not: the fused ops have float
 * attributes and constants of their own, and the difference would show. */
bool ebb_formula_has_type(ebb_dtype dtype);

/* Whether `found` is `wanted`, but for the rounding of a few constants of that type. */
bool ebb_number_is_near(double found, double wanted, ebb_dtype dtype);
bool ebb_polynomial_is_near(const ebb_polynomial *found, const ebb_polynomial *wanted,
                            ebb_dtype dtype);

#endif
