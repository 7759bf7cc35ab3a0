/* How one op runs on operands of one type, shape and device: a graph of that op, placed as a
 * model's would be, with the copies and changes of layout that its kernel needs. Recipes are kept
 * in the scheduler's cache of plans. Thread-safe. */
#ifndef EBB_EAGER_RECIPE_H
#define EBB_EAGER_RECIPE_H

#include "core/schedule/step.h"
#include "eager/session.h"

typedef struct ebb_order {
    const char *op;                         /* with its domain, if it has one */
    const ebb_attribute *const *attributes; /* NULL, or ends with NULL */
    const ebb_tensor *inputs;               /* one with no buffer is absent */
    size_t input_count;
    size_t output_count;
    bool is_recorded;
} ebb_order;

typedef struct ebb_recipe {
    ebb_cache_entry entry; /* first, so that a pointer to it is one to the recipe */
    ebb_module module;
    ebb_node *node;
    ebb_value **inputs; /* one for each of the order's; NULL if it is absent */
    uint32_t input_count;
    uint32_t output_count; /* the order's, and any more that the gradient needs */
    ebb_pool **pools;      /* by node's index */
    ebb_holder *holder;
    const struct ebb_gradient *gradient; /* NULL if the op has none */
    bool is_large;
} ebb_recipe;

/* Finds or makes one. `scratch` is for its key. */
EBB_MUST_CHECK ebb_status ebb_recipe_acquire(ebb_eager *eager, const ebb_order *order,
                                             ebb_region *scratch, ebb_recipe **out_recipe,
                                             ebb_error *error);
void ebb_recipe_release(ebb_eager *eager, ebb_recipe *recipe); /* takes NULL */

/* Fills in `outputs`, whose buffers the caller releases. */
EBB_MUST_CHECK ebb_status ebb_recipe_run(ebb_eager *eager, const ebb_recipe *recipe,
                                         const ebb_tensor *inputs, ebb_region *scratch,
                                         ebb_tensor *outputs, ebb_error *error);

#endif
