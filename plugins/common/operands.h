/* Reading a step's operands and attributes, and naming operands in a kernel's description. */
#ifndef EBB_PLUGINS_COMMON_OPERANDS_H
#define EBB_PLUGINS_COMMON_OPERANDS_H

#include "ebb/plugin.h"
#include "plugins/common/integers.h"

#define EBB_INPUT(index) (1U << (index))
#define EBB_ONLY_CHANNELS_LAST EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST)
#define EBB_ANY_LAYOUT (EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN) | EBB_ONLY_CHANNELS_LAST)

/* The attribute "axis", counted from the start of input 0. */
static inline int32_t ebb_axis_attribute(const ebb_step *step) {
    return (int32_t)ebb_from_end(ebb_op_int(step->op, "axis"), step->inputs[0]->rank);
}

/* The place of a string attribute's value in a list that ends with NULL; 0 if it is not there. */
static inline int ebb_choice(const ebb_step *step, const char *name, const char *const *choices) {
    const char *value = ebb_op_string(step->op, name);
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            return i;
        }
    }
    return 0;
}

/* NULL if it is left out, or if the op has no such operand. */
static inline const ebb_operand *ebb_input_of(const ebb_step *step, uint32_t index) {
    return index < step->input_count ? step->inputs[index] : NULL;
}

static inline const ebb_operand *ebb_output_of(const ebb_step *step, uint32_t index) {
    return index < step->output_count ? step->outputs[index] : NULL;
}

/* The elements of an operand that may be left out. */
static inline int64_t ebb_length_of(const ebb_operand *operand) {
    return operand ? ebb_operand_elements(operand) : 0;
}

/* The product of the dims from `begin` up to `end`. */
static inline int64_t ebb_dims_product(const ebb_operand *operand, int32_t begin, int32_t end) {
    int64_t product = 1;
    for (int32_t axis = begin; axis < end; axis++) {
        product *= operand->dims[axis];
    }
    return product;
}

/* Where a tile starts in its whole tensor, and that tensor's size. They suit whole tensors too. */
static inline int64_t ebb_origin(const ebb_operand *operand, int32_t axis) {
    return operand->origin ? operand->origin[axis] : 0;
}

static inline int64_t ebb_extent(const ebb_operand *operand, int32_t axis) {
    return (operand->extent ? operand->extent : operand->dims)[axis];
}

#endif
