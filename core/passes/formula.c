#include "core/passes/formula.h"

#include <math.h>

/* Enough for the longest spelling of Gelu's cubic; it also bounds the search. */
#define MAX_DEPTH 6

typedef struct product {
    ebb_match match;
    double coefficient;
    ebb_value *factors[2];
    size_t factor_count;
} product;

static bool add_factor(product *found, ebb_value *value);

static bool add_operands(product *found, const ebb_node *node) {
    if (ebb_node_is(node, "", "Mul")) {
        return add_factor(found, node->inputs[0]) && add_factor(found, node->inputs[1]);
    }
    double divisor = 0;
    if (!ebb_node_is(node, "", "Div") ||
        !ebb_match_scalar(&found->match, node->inputs[1], &divisor) || divisor == 0) {
        return false;
    }
    found->coefficient /= divisor;
    return add_factor(found, node->inputs[0]);
}

static bool add_factor(product *found, ebb_value *value) {
    double number = 0;
    if (ebb_match_scalar(&found->match, value, &number)) {
        found->coefficient *= number;
        return true;
    }
    /* The input feeds the gate as well, so the search ends there even if it is a product too. */
    if (value->use_count == 1 && (ebb_match_producer(&found->match, value, "Mul") ||
                                  ebb_match_producer(&found->match, value, "Div"))) {
        return add_operands(found, value->producer);
    }
    if (found->factor_count == EBB_COUNT_OF(found->factors)) {
        return false;
    }
    found->factors[found->factor_count++] = value;
    return true;
}

bool ebb_match_gated(ebb_node *root, ebb_gated out_readings[2]) {
    product found = {.match = ebb_match_begin(root), .coefficient = 1};
    if (!add_operands(&found, root) || found.factor_count != 2 ||
        !ebb_formula_has_type(root->outputs[0]->tensor.dtype)) {
        return false;
    }
    for (size_t i = 0; i < 2; i++) {
        out_readings[i] =
            (ebb_gated){found.match, found.coefficient, found.factors[i], found.factors[1 - i]};
    }
    return true;
}

/* Each of these changes `left`, and fails if the result is no cubic. */

static bool add(ebb_polynomial *left, const ebb_polynomial *right) {
    for (size_t i = 0; i < EBB_POLYNOMIAL_TERMS; i++) {
        left->terms[i] += right->terms[i];
    }
    return true;
}

static bool multiply(ebb_polynomial *left, const ebb_polynomial *right) {
    ebb_polynomial result = {0};
    for (size_t i = 0; i < EBB_POLYNOMIAL_TERMS; i++) {
        for (size_t j = 0; j < EBB_POLYNOMIAL_TERMS; j++) {
            const double term = left->terms[i] * right->terms[j];
            if (i + j < EBB_POLYNOMIAL_TERMS) {
                result.terms[i + j] += term;
            } else if (term != 0) {
                return false;
            }
        }
    }
    *left = result;
    return true;
}

static bool is_number(const ebb_polynomial *polynomial) {
    return polynomial->terms[1] == 0 && polynomial->terms[2] == 0 && polynomial->terms[3] == 0;
}

static bool divide(ebb_polynomial *left, const ebb_polynomial *right) {
    return is_number(right) && right->terms[0] != 0 &&
           multiply(left, &(ebb_polynomial){{1 / right->terms[0]}});
}

static bool power(ebb_polynomial *left, const ebb_polynomial *right) {
    const ebb_polynomial base = *left;
    const double exponent = right->terms[0];
    return is_number(right) && multiply(left, &base) &&
           (exponent == 2 || (exponent == 3 && multiply(left, &base)));
}

static const struct {
    const char *op;
    bool (*apply)(ebb_polynomial *left, const ebb_polynomial *right);
} operations[] = {{"Add", add}, {"Mul", multiply}, {"Div", divide}, {"Pow", power}};

static bool expand(ebb_match *match, const ebb_value *value, const ebb_value *variable, int depth,
                   ebb_polynomial *out_polynomial) {
    *out_polynomial = (ebb_polynomial){{0, value == variable}};
    if (value == variable || ebb_match_scalar(match, value, &out_polynomial->terms[0])) {
        return true;
    }
    /* Integers, which an exponent may be, follow other rules. */
    if (depth == MAX_DEPTH || value->tensor.dtype != variable->tensor.dtype) {
        return false;
    }
    for (size_t i = 0; i < EBB_COUNT_OF(operations); i++) {
        const ebb_node *node = ebb_match_producer(match, value, operations[i].op);
        if (node) {
            ebb_polynomial right;
            return expand(match, node->inputs[0], variable, depth + 1, out_polynomial) &&
                   expand(match, node->inputs[1], variable, depth + 1, &right) &&
                   operations[i].apply(out_polynomial, &right);
        }
    }
    return false;
}

bool ebb_match_polynomial(ebb_match *match, const ebb_value *value, const ebb_value *variable,
                          ebb_polynomial *out_polynomial) {
    return expand(match, value, variable, 0, out_polynomial);
}

/* Relative. For float32 it admits constants that were written with six digits. */
static double tolerance(ebb_dtype dtype) {
    static const double tolerances[] = {
        [EBB_FLOAT32] = 4e-6, [EBB_FLOAT16] = 1e-3, [EBB_BFLOAT16] = 8e-3};
    return (size_t)dtype < EBB_COUNT_OF(tolerances) ? tolerances[dtype] : 0;
}

bool ebb_formula_has_type(ebb_dtype dtype) {
    return tolerance(dtype) > 0;
}

bool ebb_number_is_near(double found, double wanted, ebb_dtype dtype) {
    return fabs(found - wanted) <= tolerance(dtype) * fabs(wanted);
}

bool ebb_polynomial_is_near(const ebb_polynomial *found, const ebb_polynomial *wanted,
                            ebb_dtype dtype) {
    for (size_t i = 0; i < EBB_POLYNOMIAL_TERMS; i++) {
        if (!ebb_number_is_near(found->terms[i], wanted->terms[i], dtype)) {
            return false;
        }
    }
    return true;
}
