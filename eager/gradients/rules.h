/* Each op's gradient, as calls of forward ops. To add one, write its rule and a row in its family's
 * table, and name it in docs/eager-c.md. */
#ifndef EBB_EAGER_GRADIENTS_RULES_H
#define EBB_EAGER_GRADIENTS_RULES_H

#include "eager/algebra.h"
#include "eager/recipe.h"
#include "eager/tape.h"

/* What a rule is asked for: the gradient of one input. */
typedef struct ebb_derivation {
    ebb_algebra *algebra; /* whose numbers have the type of output 0 */
    const ebb_record *record;
    const ebb_op *op;
    ebb_variable *grad; /* of output 0 */
    uint32_t input;
} ebb_derivation;

/* With EBB_INPUT(i) for the first few, these say what a rule reads. */
#define EBB_SAVES_INPUTS (1U << 29) /* all of them */
#define EBB_SAVES_OUTPUT (1U << 30)
#define EBB_SAVES_SECOND (1U << 31) /* output 1, which is computed even if nobody asks for it */

typedef struct ebb_gradient {
    const char *op;
    /* Its result may have any float type, and any shape that the input's broadcasts to. NULL is
     * zero. Without a rule the op's results do not depend on its inputs' values. */
    ebb_variable *(*rule)(const ebb_derivation *derivation);
    uint32_t saves;        /* for any input's gradient */
    uint32_t saves_for[3]; /* and for that of input i */
    bool has_more_grads;   /* the rule takes those of the other outputs too */
} ebb_gradient;

extern const ebb_gradient ebb_activation_gradients[];
extern const ebb_gradient ebb_arithmetic_gradients[];
extern const ebb_gradient ebb_indexing_gradients[];
extern const ebb_gradient ebb_matrix_gradients[];
extern const ebb_gradient ebb_movement_gradients[];
extern const ebb_gradient ebb_normalization_gradients[];
extern const ebb_gradient ebb_reduction_gradients[];
extern const ebb_gradient ebb_window_gradients[];

/* By its name with its domain, or NULL. */
const ebb_gradient *ebb_gradient_find(const char *op);

static inline bool ebb_saves_input(uint32_t saves, uint32_t input) {
    return saves & EBB_SAVES_INPUTS || (input < 29 && saves >> input & 1);
}

/* What was saved. An input that is absent is NULL. */
static inline ebb_variable *ebb_saved_input(const ebb_derivation *self, uint32_t input) {
    return input < self->record->input_count ? self->record->saved[input].variable : NULL;
}

static inline ebb_variable *ebb_saved_output(const ebb_derivation *self, uint32_t output) {
    return self->record->saved[self->record->input_count + output].variable;
}

/* These are known without being saved. */
static inline const ebb_shape *ebb_shape_of_input(const ebb_derivation *self, uint32_t input) {
    return &self->record->recipe->inputs[input]->tensor.shape;
}

static inline const ebb_shape *ebb_shape_of_output(const ebb_derivation *self) {
    return &self->record->outputs[0].shape;
}

/* The attribute `axis`, counted from the front of input 0. */
static inline int32_t ebb_axis_of(const ebb_derivation *self) {
    const int64_t axis = ebb_op_int(self->op, "axis");
    return (int32_t)(axis < 0 ? axis + ebb_shape_of_input(self, 0)->rank : axis);
}

/* The op's first output on other inputs. */
ebb_variable *ebb_same_op(const ebb_derivation *self, ebb_variable *const *inputs, size_t count);

/* The product of the dims [first, end). */
int64_t ebb_dims_product(const ebb_shape *shape, int32_t first, int32_t end);
/* The shape 1 x C x 1 x ..., in which a value for each channel broadcasts to `shape`. */
ebb_shape ebb_channel_shape(const ebb_shape *shape);
/* Zeros of `shape`, with each of `updates` added at its index along the axis. It widens them: a
 * running sum in bfloat16 stops growing after 256 equal terms. */
ebb_variable *ebb_scatter_sum(ebb_algebra *algebra, const ebb_shape *shape, int32_t axis,
                              ebb_variable *indices, ebb_variable *updates);
/* The same, for indices into the flattened `shape`. */
ebb_variable *ebb_scatter_flat(ebb_algebra *algebra, const ebb_shape *shape, ebb_variable *indices,
                               ebb_variable *updates);
/* The gradient of the greatest or least along the axes where `extreme` is 1 long. Ties share it. */
ebb_variable *ebb_share_extreme(ebb_algebra *algebra, ebb_variable *input, ebb_variable *extreme,
                                ebb_variable *grad);

#endif
