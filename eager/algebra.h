/* Formulas as calls of ops, for gradients and optimizers. After a failure every call does nothing
 * and gives NULL, so a formula needs no checks. Its results live until it is cleared. */
#ifndef EBB_EAGER_ALGEBRA_H
#define EBB_EAGER_ALGEBRA_H

#include "eager/variable.h"

/* Starts with the first two set. Use it under no_grad, unless the formula is to be recorded. */
typedef struct ebb_algebra {
    ebb_eager *eager;
    ebb_error *error;
    ebb_dtype dtype; /* of ebb_number's results */
    ebb_status status;
    ebb_variable *results;
} ebb_algebra;

/* Drops its results, and returns its status. */
EBB_MUST_CHECK ebb_status ebb_algebra_clear(ebb_algebra *algebra);
/* Takes over a new variable, or the NULL of a failure. */
ebb_variable *ebb_algebra_own(ebb_algebra *algebra, ebb_variable *variable);
/* Fails it, as an unsupported case, unless it has failed already. */
ebb_variable *ebb_algebra_refuse(ebb_algebra *algebra, const char *reason);

/* An op's first output. NULL inputs are absent. */
ebb_variable *ebb_op_on(ebb_algebra *algebra, const char *op,
                        const ebb_attribute *const *attributes, ebb_variable *const *inputs,
                        size_t count);
#define EBB_OP_WITH(algebra, op, attributes, ...)                                                  \
    ebb_op_on(algebra, op, attributes, (ebb_variable *const[]){__VA_ARGS__},                       \
              EBB_COUNT_OF(((ebb_variable *const[]){__VA_ARGS__})))
ebb_variable *ebb_op1(ebb_algebra *algebra, const char *op, ebb_variable *input);
ebb_variable *ebb_op2(ebb_algebra *algebra, const char *op, ebb_variable *left,
                      ebb_variable *right);

/* Constants: a scalar of the algebra's type; an int64 scalar and list; a tensor of one number. */
ebb_variable *ebb_number(ebb_algebra *algebra, double value);
ebb_variable *ebb_integer(ebb_algebra *algebra, int64_t value);
ebb_variable *ebb_integers(ebb_algebra *algebra, const int64_t *values, int64_t count);
ebb_variable *ebb_filled(ebb_algebra *algebra, const ebb_shape *shape, double value);

/* Each of these gives its input back if that is already as wanted. */
ebb_variable *ebb_cast(ebb_algebra *algebra, ebb_variable *input, ebb_dtype dtype);
ebb_variable *ebb_reshape(ebb_algebra *algebra, ebb_variable *input, const ebb_shape *shape);
ebb_variable *ebb_expand(ebb_algebra *algebra, ebb_variable *input, const ebb_shape *shape);
/* To float32, unless the algebra's type is float64. Its numbers have that type from then on. */
ebb_variable *ebb_widen(ebb_algebra *algebra, ebb_variable *input);
/* Undoes the broadcast of `shape` to the input's. */
ebb_variable *ebb_sum_to(ebb_algebra *algebra, ebb_variable *input, const ebb_shape *shape);

ebb_variable *ebb_transpose(ebb_algebra *algebra, ebb_variable *input, const int64_t *order,
                            int32_t rank);
/* Positions [begin, end) along one axis. */
ebb_variable *ebb_slice(ebb_algebra *algebra, ebb_variable *input, int64_t axis, int64_t begin,
                        int64_t end);
/* A Reduce op along the axes [first, end), which are kept. */
ebb_variable *ebb_reduce(ebb_algebra *algebra, const char *op, ebb_variable *input, int32_t first,
                         int32_t end);
ebb_variable *ebb_where(ebb_algebra *algebra, ebb_variable *condition, ebb_variable *if_true,
                        ebb_variable *if_false);

static inline ebb_variable *ebb_add(ebb_algebra *algebra, ebb_variable *left, ebb_variable *right) {
    return ebb_op2(algebra, "Add", left, right);
}

static inline ebb_variable *ebb_sub(ebb_algebra *algebra, ebb_variable *left, ebb_variable *right) {
    return ebb_op2(algebra, "Sub", left, right);
}

static inline ebb_variable *ebb_mul(ebb_algebra *algebra, ebb_variable *left, ebb_variable *right) {
    return ebb_op2(algebra, "Mul", left, right);
}

static inline ebb_variable *ebb_div(ebb_algebra *algebra, ebb_variable *left, ebb_variable *right) {
    return ebb_op2(algebra, "Div", left, right);
}

static inline ebb_variable *ebb_square(ebb_algebra *algebra, ebb_variable *input) {
    return ebb_mul(algebra, input, input);
}

/* input * factor, input + term, and 1 - input. The factor is not rounded to half precision. */
ebb_variable *ebb_scale(ebb_algebra *algebra, ebb_variable *input, double factor);

static inline ebb_variable *ebb_shift(ebb_algebra *algebra, ebb_variable *input, double term) {
    return ebb_add(algebra, input, ebb_number(algebra, term));
}

static inline ebb_variable *ebb_complement(ebb_algebra *algebra, ebb_variable *input) {
    return ebb_sub(algebra, ebb_number(algebra, 1), input);
}

/* The input where the condition holds, and 0 elsewhere. */
static inline ebb_variable *ebb_only(ebb_algebra *algebra, ebb_variable *condition,
                                     ebb_variable *input) {
    return ebb_where(algebra, condition, input, ebb_number(algebra, 0));
}

bool ebb_shape_broadcasts_to(const ebb_shape *shape, const ebb_shape *target);

#endif
