/* The gathers and scatters. The variant is true for a scatter, whose items are its updates. */
#include "plugins/cuda/ops/copy.h"

enum { DATA, INDICES, UPDATES };
enum { IN_ITEMS, IN_DATA, IN_INDICES };

typedef struct indexing {
    cuda_index_arguments job;
    const ebb_operand *items;
    int64_t data_strides[EBB_MAX_RANK];
    int64_t index_strides[EBB_MAX_RANK];
} indexing;

/* The walk has the items' axes, and stands still in the data and the indices. */
static void begin(const ebb_step *step, int32_t first_axis, int32_t depth, indexing *self) {
    const bool scatters = cuda_variant(step);
    const ebb_operand *data = scatters ? step->outputs[0] : step->inputs[DATA];
    self->items = scatters ? step->inputs[UPDATES] : step->outputs[0];
    self->job = (cuda_index_arguments){
        .walk = cuda_walk_over(self->items->dims, self->items, self->items),
        .items = cuda_data(self->items),
        .data = cuda_data(data),
        .indices = cuda_tensor_of(step->inputs[INDICES]),
        .element_bytes = (int32_t)ebb_dtype_bytes(data->dtype),
        .scatters = scatters,
        .first_axis = first_axis,
        .depth = depth,
        .faults = cuda_faults(step),
    };
    ebb_strides(data, self->data_strides);
    ebb_strides(step->inputs[INDICES], self->index_strides);
    for (int32_t i = 0; i < depth; i++) {
        self->job.sizes[i] = data->dims[first_axis + i];
        self->job.strides[i] = self->data_strides[first_axis + i];
    }
    for (int32_t axis = 0; axis < self->items->rank; axis++) {
        self->job.walk.axes[axis].strides[IN_DATA] = 0;
    }
}

/* Makes `count` of the walk's axes, from `first`, follow an operand's axes from `source`. */
static void follow(indexing *self, int operand, int32_t first, int32_t source, int32_t count) {
    const int64_t *strides = operand == IN_DATA ? self->data_strides : self->index_strides;
    for (int32_t i = 0; i < count; i++) {
        self->job.walk.axes[first + i].strides[operand] = strides[source + i];
    }
}

static ebb_status launch(const ebb_step *step, indexing *self, ebb_error *error) {
    if (self->job.scatters) {
        CUDA_TRY(cuda_broadcast(step, step->inputs[DATA], error));
    }
    cuda_walk_simplify(&self->job.walk);
    return CUDA_LAUNCH(step, move_indexed, &self->job, self->job.walk.count, 1, error);
}

static ebb_status run_gather(const ebb_step *step, ebb_error *error) {
    const int32_t axis = ebb_axis_attribute(step);
    const int32_t listed = step->inputs[INDICES]->rank;
    indexing self;
    begin(step, axis, 1, &self);
    follow(&self, IN_DATA, 0, 0, axis);
    follow(&self, IN_INDICES, axis, 0, listed);
    follow(&self, IN_DATA, axis + listed, axis + 1, step->inputs[DATA]->rank - axis - 1);
    return launch(step, &self, error);
}

static ebb_status run_elements(const ebb_step *step, ebb_error *error) {
    const int32_t axis = ebb_axis_attribute(step);
    indexing self;
    begin(step, axis, 1, &self);
    follow(&self, IN_INDICES, 0, 0, self.items->rank);
    follow(&self, IN_DATA, 0, 0, axis);
    follow(&self, IN_DATA, axis + 1, axis + 1, self.items->rank - axis - 1);
    return launch(step, &self, error);
}

static ebb_status run_tuples(const ebb_step *step, ebb_error *error) {
    const int32_t listed = step->inputs[INDICES]->rank - 1;
    const int32_t depth = (int32_t)step->inputs[INDICES]->dims[listed];
    const int32_t batch_axes = (int32_t)ebb_op_int(step->op, "batch_dims");
    indexing self;
    begin(step, batch_axes, depth, &self);
    follow(&self, IN_DATA, 0, 0, batch_axes);
    follow(&self, IN_INDICES, 0, 0, listed);
    follow(&self, IN_DATA, listed, batch_axes + depth, self.items->rank - listed);
    return launch(step, &self, error);
}

/* A reduction would need atomics, whose order changes from run to run. */
static int32_t accept_scatter(const ebb_step *step) {
    return strcmp(ebb_op_string(step->op, "reduction"), "none") == 0;
}

#define GATHERS(name, function) .op = (name), .run = (function), .narrowing = EBB_NARROW_TO_FOLLOW
#define SCATTERS(name, function)                                                                   \
    GATHERS(name, function), .accept = accept_scatter, .in_place_inputs = EBB_INPUT(DATA)

const cuda_op cuda_indexing_ops[] = {
    {{GATHERS("Gather", run_gather)}, false},
    {{GATHERS("GatherElements", run_elements)}, false},
    {{GATHERS("GatherND", run_tuples)}, false},
    {{SCATTERS("ScatterElements", run_elements)}, true},
    {{SCATTERS("ScatterND", run_tuples)}, true},
    {{0}, 0},
};
