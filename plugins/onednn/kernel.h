/* What the plugin's kernels share. Each says how to plan a step and how to do one job of it; the
 * callbacks here measure the plan, build its primitives and spread its jobs over the workers. */
#ifndef EBB_PLUGINS_ONEDNN_KERNEL_H
#define EBB_PLUGINS_ONEDNN_KERNEL_H

#include "plugins/onednn/plan.h"

/* One worker's share of a run. */
typedef struct onednn_lane {
    const ebb_step *step;
    const onednn_plan *plan;
    float *input_buffer; /* as large as the plan asks */
    float *output_buffer;
    uint16_t *narrow_buffer;
    struct onednn_binding *binding;
} onednn_lane;

typedef struct onednn_method {
    int32_t (*accept)(const ebb_step *step);
    ebb_status (*create)(const ebb_step *step, ebb_allocator *allocator, ebb_created *out_created,
                         ebb_error *error);
    void (*plan)(const ebb_step *step, onednn_plan *out_plan); /* the output is not empty */
    void (*run_job)(const onednn_lane *lane, const onednn_job *job);
    uint32_t layouts;
    uint32_t in_place_inputs;
} onednn_method;

extern const onednn_method onednn_convolution;         /* convolution.c */
extern const onednn_method onednn_dense;               /* convolution.c */
extern const onednn_method onednn_matmul;              /* matmul.c */
extern const onednn_method onednn_pooling;             /* pooling.c */
extern const onednn_method onednn_softmax;             /* rows.c */
extern const onednn_method onednn_layer_normalization; /* rows.c */
extern const onednn_method onednn_activation;          /* rows.c */

/* The kernels of ops on bytes use no primitive, and so have no method. */
ebb_kernel onednn_integer_kernel(const char *op, uint32_t layouts);    /* integer.c */
ebb_kernel onednn_conversion_kernel(const char *op, uint32_t layouts); /* steps.c */

/* The kernel that runs an op by that method, on float32. */
ebb_kernel onednn_kernel(const char *domain, const char *op, const onednn_method *method);

/* Runs the job's primitive. `weights` and `bias` are a normalisation's scale and shift, and NULL
 * where the operation has none. A failure ends the lane's work, and the run reports it. */
void onednn_execute(const onednn_lane *lane, const onednn_job *job, const void *source,
                    const void *weights, const float *bias, float *destination);

static inline bool onednn_is_op(const ebb_step *step, const char *name) {
    return strcmp(step->op->name, name) == 0;
}

/* Whether it is left out, or sure to have one element. */
static inline bool onednn_is_single(const ebb_operand *parameter) {
    bool single = !parameter || parameter->rank >= 0;
    for (int32_t axis = 0; parameter && axis < parameter->rank; axis++) {
        single = single && parameter->dims[axis] == 1;
    }
    return single;
}

#endif
