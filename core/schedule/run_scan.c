/* Runs Scan. A trip copies one slice of each input, and writes one of each output in its place. */
#include <inttypes.h>

#include "core/graph/control.h"
#include "core/graph/scan.h"
#include "core/schedule/run.h"

/* One of the node's inputs or outputs. */
typedef struct operand {
    ebb_tensor whole; /* an output holds a reference, from its first slice on */
    int32_t axis;     /* EBB_UNKNOWN in a state, which is sliced only by batch */
    bool backwards;
} operand;

typedef struct scanner {
    ebb_run *run;
    const ebb_node *node;
    const ebb_routine *body;
    ebb_scan scan;
    int64_t batch; /* 1 unless batched */
    int64_t length;
    const int64_t *lengths; /* of each batch entry, or NULL */
    operand *inputs;        /* the states first, in both */
    operand *outputs;
    ebb_tensor *states; /* each with a reference, between trips */
} scanner;

typedef struct place {
    int64_t entry;
    int64_t trip;
} place;

static int64_t length_of(const scanner *self, int64_t entry) {
    return self->lengths ? self->lengths[entry] : self->length;
}

/* ---- Slices ---- */

static void copy_slice(const scanner *self, const operand *of, place at, const ebb_tensor *slice,
                       bool into_whole) {
    const size_t bytes = ebb_tensor_size(slice);
    const bool scanned = of->axis != EBB_UNKNOWN;
    const int64_t position = of->backwards ? length_of(self, at.entry) - 1 - at.trip : at.trip;
    size_t runs = bytes ? 1 : 0;
    for (int32_t axis = self->scan.batched; axis < of->axis; axis++) {
        runs *= (size_t)of->whole.shape.dims[axis];
    }
    for (size_t i = 0; i < runs; i++) {
        const size_t run_bytes = bytes / runs;
        const size_t outer = (size_t)at.entry * runs + i;
        const size_t index = scanned ? outer * (size_t)self->length + (size_t)position : outer;
        char *in_whole = (char *)of->whole.data + index * run_bytes;
        char *in_slice = (char *)slice->data + i * run_bytes;
        memcpy(into_whole ? in_whole : in_slice, into_whole ? in_slice : in_whole, run_bytes);
    }
}

static ebb_status take_slice(const scanner *self, const operand *input, place at,
                             ebb_tensor *out_slice, ebb_error *error) {
    *out_slice =
        (ebb_tensor){.dtype = input->whole.dtype,
                     .shape = ebb_scan_slice_shape(&self->scan, &input->whole.shape, input->axis)};
    EBB_TRY(ebb_run_allocate(self->run, NULL, out_slice, error));
    copy_slice(self, input, at, out_slice, false);
    return EBB_OK;
}

/* Entries that are shorter than the rest are padded with zeros. */
static ebb_status open_output(const scanner *self, uint32_t index, const ebb_shape *slice,
                              ebb_error *error) {
    const ebb_scan *scan = &self->scan;
    operand *output = &self->outputs[index];
    output->whole.dtype = self->node->outputs[index]->tensor.dtype;
    if (index < scan->state_count) {
        output->whole.shape = self->inputs[index].whole.shape;
        output->axis = EBB_UNKNOWN;
    } else {
        const uint32_t scanned = index - scan->state_count;
        output->backwards = scan->outputs.backwards && scan->outputs.backwards[scanned];
        EBB_TRY(ebb_scan_stack_shape(scan, scanned, slice, self->batch, self->length,
                                     &output->whole.shape, &output->axis, error));
    }
    EBB_TRY(ebb_tensor_check_size(&output->whole, EBB_ERROR_INPUT, error));
    EBB_TRY(ebb_run_allocate(self->run, NULL, &output->whole, error));
    if (self->lengths && ebb_tensor_size(&output->whole)) {
        memset(output->whole.data, 0, ebb_tensor_size(&output->whole));
    }
    return EBB_OK;
}

static ebb_status check_slice(const scanner *self, const operand *of, uint32_t index,
                              const ebb_shape *slice, ebb_error *error) {
    const ebb_shape before = ebb_scan_slice_shape(&self->scan, &of->whole.shape, of->axis);
    if (!ebb_shape_equal(&before, slice)) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "the body's output '%.160s' changes its shape from %s to %s",
                        self->body->graph->result->inputs[index]->name,
                        ebb_shape_text(&before).text, ebb_shape_text(slice).text);
    }
    return EBB_OK;
}

static bool is_wanted(const scanner *self, uint32_t output) {
    return output < self->node->output_count && self->node->outputs[output];
}

static ebb_status put_slice(const scanner *self, uint32_t index, place at, const ebb_tensor *slice,
                            ebb_error *error) {
    const operand *output = &self->outputs[index];
    EBB_TRY(output->whole.buffer ? check_slice(self, output, index, &slice->shape, error)
                                 : open_output(self, index, &slice->shape, error));
    copy_slice(self, output, at, slice, true);
    return EBB_OK;
}

/* ---- Trips ---- */

static void let_go(ebb_tensor *tensor) {
    ebb_buffer_release(tensor->buffer);
    tensor->buffer = NULL;
}

EBB_OWN_FRAME static ebb_status feed_body(const scanner *self, place at, ebb_error *error) {
    ebb_value *const *inputs = self->body->graph->inputs;
    const uint32_t states = self->scan.state_count;
    for (uint32_t i = 0; i < states; i++) {
        ebb_run_store(self->run, inputs[i], &self->states[i]);
        let_go(&self->states[i]);
    }
    for (uint32_t i = states; i < states + self->scan.inputs.count; i++) {
        if (inputs[i]->slot) {
            ebb_tensor slice;
            EBB_TRY(take_slice(self, &self->inputs[i], at, &slice, error));
            ebb_run_store(self->run, inputs[i], &slice);
            let_go(&slice);
        }
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status collect_results(const scanner *self, place at, ebb_error *error) {
    const ebb_node *results = self->body->graph->result;
    for (uint32_t i = 0; i < results->input_count; i++) {
        const ebb_tensor result = ebb_run_input(self->run, results, i);
        if (i < self->scan.state_count) {
            EBB_TRY(check_slice(self, &self->inputs[i], i, &result.shape, error));
            self->states[i] = result;
            ebb_buffer_retain(result.buffer);
        } else if (is_wanted(self, i)) {
            EBB_TRY(put_slice(self, i, at, &result, error));
        }
    }
    ebb_run_clear_results(self->run, self->body->graph);
    return EBB_OK;
}

static ebb_status scan_entry(const scanner *self, int64_t entry, ebb_error *error) {
    const ebb_scan *scan = &self->scan;
    place at = {.entry = entry};
    EBB_TRY(ebb_patience_check(&self->run->request->patience, error)); /* it may make no trip */
    for (uint32_t i = 0; i < scan->state_count; i++) {
        if (scan->batched) {
            EBB_TRY(take_slice(self, &self->inputs[i], at, &self->states[i], error));
        } else {
            self->states[i] = self->inputs[i].whole;
            ebb_buffer_retain(self->states[i].buffer);
        }
    }
    for (; at.trip < length_of(self, entry); at.trip++) {
        self->run->trips++;
        EBB_TRY(feed_body(self, at, error));
        EBB_TRY(ebb_run_body(self->run, self->node, self->body, error));
        EBB_TRY(collect_results(self, at, error));
    }
    for (uint32_t i = 0; scan->batched && i < scan->state_count; i++) {
        EBB_TRY(is_wanted(self, i) ? put_slice(self, i, at, &self->states[i], error) : EBB_OK);
        let_go(&self->states[i]);
    }
    return EBB_OK;
}

/* ---- Before the first trip, and after the last ---- */

static ebb_status refuse_unequal(const scanner *self, uint32_t index, const char *what,
                                 int64_t size, int64_t expected, ebb_error *error) {
    ebb_value *const *inputs = self->node->inputs + EBB_SCAN_STATES;
    return EBB_FAIL(error, EBB_ERROR_INPUT,
                    "its inputs are of unequal %s: '%.160s' has %" PRId64 ", and '%.160s' %" PRId64,
                    what, inputs[self->scan.state_count]->name, expected, inputs[index]->name,
                    size);
}

static ebb_status read_lengths(scanner *self, ebb_error *error) {
    const ebb_tensor lengths = ebb_run_input(self->run, self->node, EBB_SCAN_LENGTHS);
    if (lengths.shape.rank != 1 || lengths.shape.dims[0] != self->batch) {
        return EBB_FAIL(error, EBB_ERROR_INPUT,
                        "sequence_lens has shape %s, but the batch size is %" PRId64,
                        ebb_shape_text(&lengths.shape).text, self->batch);
    }
    self->lengths = lengths.data;
    for (int64_t entry = 0; entry < self->batch; entry++) {
        if (self->lengths[entry] < 0 || self->lengths[entry] > self->length) {
            return EBB_FAIL(error, EBB_ERROR_INPUT,
                            "sequence_lens has %" PRId64 ", but must be from 0 to %" PRId64,
                            self->lengths[entry], self->length);
        }
    }
    return EBB_OK;
}

EBB_OWN_FRAME static ebb_status read_inputs(scanner *self, ebb_error *error) {
    const ebb_scan *scan = &self->scan;
    const uint32_t states = scan->state_count;
    for (uint32_t i = 0; i < states + scan->inputs.count; i++) {
        self->inputs[i].whole = ebb_run_input(self->run, self->node, EBB_SCAN_STATES + i);
        self->inputs[i].axis = EBB_UNKNOWN;
    }
    for (uint32_t i = 0; i < scan->inputs.count; i++) {
        operand *input = &self->inputs[states + i];
        const ebb_shape *shape = &input->whole.shape;
        input->backwards = scan->inputs.backwards && scan->inputs.backwards[i];
        EBB_TRY(ebb_scan_axis(scan, &scan->inputs, i, shape->rank, &input->axis, error));
        if (i == 0) {
            self->batch = scan->batched ? shape->dims[0] : 1;
            self->length = shape->dims[input->axis];
        } else if (shape->dims[input->axis] != self->length) {
            return refuse_unequal(self, states + i, "length", shape->dims[input->axis],
                                  self->length, error);
        }
    }
    for (uint32_t i = 0; scan->batched && i < states + scan->inputs.count; i++) {
        const ebb_shape *shape = &self->inputs[i].whole.shape;
        if (shape->rank == 0) {
            return EBB_FAIL(error, EBB_ERROR_INPUT, "state %u is a scalar, with no batch axis", i);
        }
        if (shape->dims[0] != self->batch) {
            return refuse_unequal(self, i, "batch size", shape->dims[0], self->batch, error);
        }
    }
    return self->node->inputs[EBB_SCAN_LENGTHS] ? read_lengths(self, error) : EBB_OK;
}

/* The size that a dim inside the body would have had, if one of the node's inputs shows it. */
static int64_t guess_dim(const scanner *self, int64_t dim) {
    const ebb_node *node = self->node;
    for (uint32_t i = 0; dim < EBB_UNKNOWN && i < node->input_count; i++) {
        const ebb_value *input = node->inputs[i];
        const int32_t rank = input && input->kind == EBB_KIND_TENSOR ? input->tensor.shape.rank : 0;
        for (int32_t axis = 0; axis < rank; axis++) {
            if (input->tensor.shape.dims[axis] == dim) {
                return ebb_run_input(self->run, node, i).shape.dims[axis];
            }
        }
    }
    return dim < 0 ? 0 : dim;
}

/* With no trip, an output has as much of its shape as was known at load. */
static ebb_status open_unwritten_output(const scanner *self, uint32_t index, ebb_error *error) {
    ebb_shape slice = ebb_expected_shape(self->body->graph, index);
    if (slice.rank < 0) { /* the least that has the axis */
        const bool has_axis = index >= self->scan.state_count && self->scan.outputs.axes;
        const int64_t axis = has_axis ? self->scan.outputs.axes[index - self->scan.state_count] : 0;
        const int64_t rank = axis < 0 ? -(axis + 1) : axis;
        slice = (ebb_shape){.rank = rank < EBB_MAX_RANK ? (int32_t)rank : 0};
    }
    for (int32_t axis = 0; axis < slice.rank; axis++) {
        slice.dims[axis] = guess_dim(self, slice.dims[axis]);
    }
    return open_output(self, index, &slice, error);
}

EBB_OWN_FRAME static ebb_status store_outputs(const scanner *self, ebb_error *error) {
    for (uint32_t i = 0; i < self->node->output_count; i++) {
        const bool is_state = i < self->scan.state_count && !self->scan.batched;
        if (is_wanted(self, i) && !is_state && !self->outputs[i].whole.buffer) {
            EBB_TRY(open_unwritten_output(self, i, error));
        }
        ebb_run_store(self->run, self->node->outputs[i],
                      is_state ? &self->states[i] : &self->outputs[i].whole);
    }
    return EBB_OK;
}

ebb_status ebb_run_scan(ebb_run *run, const ebb_stage *stage, ebb_error *error) {
    const ebb_node *node = stage->nodes[0].node;
    scanner self = {.run = run, .node = node, .body = stage->bodies[0], .scan = ebb_scan_of(node)};
    const size_t states = self.scan.state_count;
    const size_t inputs = states + self.scan.inputs.count;
    const size_t bytes =
        (inputs + node->output_count) * sizeof(operand) + states * sizeof(ebb_tensor);
    if (!(self.inputs = ebb_allocate_zeroed(run->context->tag, 1, bytes, error))) {
        return EBB_ERROR_MEMORY;
    }
    self.outputs = self.inputs + inputs;
    self.states = (ebb_tensor *)(self.outputs + node->output_count);

    ebb_status status = read_inputs(&self, error);
    for (int64_t entry = 0; status == EBB_OK && entry < self.batch; entry++) {
        status = scan_entry(&self, entry, error);
    }
    status = status == EBB_OK ? store_outputs(&self, error) : status;
    for (size_t i = 0; i < states; i++) {
        let_go(&self.states[i]);
    }
    for (uint32_t i = 0; i < node->output_count; i++) {
        let_go(&self.outputs[i].whole);
    }
    ebb_free(self.inputs);
    return status;
}
