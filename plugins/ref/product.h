/* Batches of matrix products, computed in tiles. The caller says where the elements come from and
 * go to, so convolutions are products too. */
#ifndef EBB_PLUGINS_REF_PRODUCT_H
#define EBB_PLUGINS_REF_PRODUCT_H

#include "plugins/common/walk.h"
#include "plugins/ref/values.h"

typedef struct ref_range {
    int64_t first;
    int64_t count;
} ref_range;

/* Part of one matrix, as rows that start a pitch apart. They are dense, but for `quantized`. */
typedef struct ref_panel {
    int64_t batch;
    ref_range rows;
    ref_range columns;
    ref_span span;
    int64_t pitch;
} ref_panel;

typedef struct ref_product {
    int64_t batches;
    int64_t rows;
    int64_t columns;
    int64_t depth;   /* may be 0 */
    ebb_dtype dtype; /* of the factors */
    /* In place of a type: the factors are 8-bit integers less their zero points, in panels of
     * int16, and the sums are exact, in int64. The right panel has dense columns, a stride apart.
     */
    bool quantized;
    const void *source;
    /* These fill a panel of the rows x depth and the depth x columns matrix. It arrives zeroed. */
    void (*read_left)(const void *source, const ref_panel *panel);
    void (*read_right)(const void *source, const ref_panel *panel);
    /* Takes a panel of the result, in a wide type. Its rows are shorter than a block. */
    void (*write)(const void *source, const ref_panel *panel);
} ref_product;

/* The axes before an operand's matrices, which take its last two at most. */
static inline int32_t ref_batch_rank(const ebb_operand *operand) {
    return (int32_t)ebb_max(operand->rank - 2, 0);
}

/* The batch dims of `output`, which is the product of the other two as in MatMul. */
ebb_operand ref_batches_of(const ebb_operand *output, const ebb_operand *left,
                           const ebb_operand *right);

/* The walk over those batches whose `from` leads to the operand's matrix for each. */
void ref_walk_batches(const ebb_operand *batches, const ebb_operand *operand, ebb_walk *out_walk);

/* The workspace that is enough for this product, and for any that is nowhere larger. */
void ref_product_measure(const ebb_step *step, const ref_product *product, ebb_needs *out_needs);

void ref_product_run(const ebb_step *step, const ref_product *product);

#endif
