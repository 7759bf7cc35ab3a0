/* RNN, GRU and LSTM. An item is a few sequences in one direction. What the inputs give the gates is
 * found for many time steps at once, which leaves one small product for each step. */
#include <inttypes.h>
#include <math.h>

#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { Y, Y_H, Y_C };
enum { MOST_GATES = 4, MOST_FUNCTIONS = 3, MOST_MEMBERS = 8, ROWS_TOGETHER = 48 };

/* A matrix for each direction and gate, in that order. */
typedef struct packed {
    simd_matrix from_input;
    simd_matrix from_state;
} packed;

/* An item at work. Each array has a row of `size` floats for each of its sequences. */
typedef struct sequences {
    const struct recurrence *job;
    int64_t direction;
    simd_range members;
    ebb_activation functions[MOST_FUNCTIONS];
    float *hidden;
    float *memory; /* LSTM's cell state */
    float *spare;
    float *gates[MOST_GATES]; /* of the present step */
} sequences;

typedef struct cell {
    int64_t gates;
    int64_t functions;
    /* Updates the state from `gates`, which hold what the input and its bias give them. */
    void (*advance)(const sequences *self);
} cell;

typedef struct recurrence {
    const ebb_step *step;
    const simd_routines *routines;
    const cell *cell;
    const packed *weights;
    bool batch_first;
    int64_t steps;
    int64_t batch;
    int64_t directions;
    int64_t size;
    int64_t member_groups;
    simd_work work;
} recurrence;

/* ---- Cells ---- */

/* to = rows x the gate's matrix in W or R + its bias + addend */
static void multiply(const sequences *self, int layer, int64_t gate, simd_left rows,
                     const float *addend, float *to) {
    const recurrence *job = self->job;
    const int64_t gates = job->cell->gates;
    const simd_matrix weights =
        simd_matrix_at(layer == W ? &job->weights->from_input : &job->weights->from_state,
                       self->direction * gates + gate);
    const float *bias = simd_floats(job->step->inputs[B]);
    const int64_t place = (2 * self->direction + (layer == R)) * gates + gate;
    simd_multiply(&(simd_product){
        .left = rows.data,
        .rows = rows.rows,
        .row_offsets = rows.row_offsets,
        .depth = simd_plain_depth(weights.depth, 1),
        .right = &weights,
        .panels = {0, weights.panels},
        .to = {to, job->size, bias ? bias + place * job->size : NULL, addend, NULL}});
}

static void multiply_state(const sequences *self, int64_t gate, const float *state,
                           const float *addend, float *to) {
    ptrdiff_t offsets[MOST_MEMBERS];
    simd_spaced_offsets(self->members.count, self->job->size, offsets);
    multiply(self, R, gate, (simd_left){state, offsets, .rows = self->members.count}, addend, to);
}

static void apply(const sequences *self, int function, const float *in, float *out) {
    const int64_t count = self->members.count * self->job->size;
    self->job->routines->finish(
        in, count, 1, count,
        &(simd_destination){out, count, .activation = &self->functions[function]});
}

static void combine(const sequences *self, simd_operator how, const float *a, const float *b,
                    float *out) {
    self->job->routines->combine(how, (simd_run){a, false}, (simd_run){b, false},
                                 self->members.count * self->job->size, out);
}

static float *open_gate(const sequences *self, int64_t gate, int function, const float *state) {
    float *values = self->gates[gate];
    multiply_state(self, gate, state, values, values);
    apply(self, function, values, values);
    return values;
}

static void advance_rnn(const sequences *self) {
    multiply_state(self, 0, self->hidden, self->gates[0], self->gates[0]);
    apply(self, 0, self->gates[0], self->hidden);
}

static void advance_gru(const sequences *self) {
    enum { UPDATE, RESET, CANDIDATE };
    const float *update = open_gate(self, UPDATE, 0, self->hidden);
    float *reset = open_gate(self, RESET, 0, self->hidden);
    float *candidate = self->gates[CANDIDATE];
    if (ebb_op_int(self->job->step->op, "linear_before_reset")) {
        multiply_state(self, CANDIDATE, self->hidden, NULL, self->spare);
        combine(self, SIMD_MULTIPLY, reset, self->spare, reset);
        combine(self, SIMD_ADD, candidate, reset, candidate);
        apply(self, 1, candidate, candidate);
    } else {
        combine(self, SIMD_MULTIPLY, reset, self->hidden, reset);
        open_gate(self, CANDIDATE, 1, reset);
    }
    combine(self, SIMD_SUBTRACT, self->hidden, candidate, self->hidden);
    combine(self, SIMD_MULTIPLY, self->hidden, update, self->hidden);
    combine(self, SIMD_ADD, self->hidden, candidate, self->hidden);
}

static void advance_lstm(const sequences *self) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    const float *input = open_gate(self, INPUT, 0, self->hidden);
    const float *output = open_gate(self, OUTPUT, 0, self->hidden);
    const float *forget = open_gate(self, FORGET, 0, self->hidden);
    float *candidate = open_gate(self, CANDIDATE, 1, self->hidden);
    combine(self, SIMD_MULTIPLY, candidate, input, candidate);
    combine(self, SIMD_MULTIPLY, self->memory, forget, self->memory);
    combine(self, SIMD_ADD, self->memory, candidate, self->memory);
    apply(self, 2, self->memory, self->hidden);
    combine(self, SIMD_MULTIPLY, self->hidden, output, self->hidden);
}

/* ---- Sequences ---- */

static int64_t length_of(const recurrence *job, int64_t member) {
    const ebb_operand *lengths = job->step->inputs[SEQUENCE_LENS];
    return lengths ? ((const int32_t *)lengths->data)[member] : job->steps;
}

/* The time of a sequence's step of that number. Past its end, those are the times left over. */
static int64_t time_of(const sequences *self, int64_t member, int64_t done) {
    const int64_t length = length_of(self->job, member);
    const bool is_backwards =
        self->direction == 1 ||
        strcmp(ebb_op_string(self->job->step->op, "direction"), "reverse") == 0;
    return is_backwards && done < length ? length - 1 - done : done;
}

static int64_t state_row(const sequences *self, int64_t member) {
    const recurrence *job = self->job;
    return job->batch_first ? member * job->directions + self->direction
                            : self->direction * job->batch + member;
}

/* NULL stands for zeros. */
static void copy_row(const recurrence *job, float *to, int64_t to_row, const float *from,
                     int64_t from_row) {
    if (to && from) {
        memcpy(to + to_row * job->size, from + from_row * job->size, job->size * sizeof *to);
    } else if (to) {
        memset(to + to_row * job->size, 0, job->size * sizeof *to);
    }
}

/* As in ONNX Runtime, a sequence of no steps ends in zeros and not in its initial state. */
static void store_ends(const sequences *self, int64_t done) {
    const recurrence *job = self->job;
    for (int64_t i = 0, member = self->members.first; i < self->members.count; i++, member++) {
        if (length_of(job, member) == done) {
            copy_row(job, simd_floats(ebb_output_of(job->step, Y_H)), state_row(self, member),
                     done > 0 ? self->hidden : NULL, i);
            copy_row(job, simd_floats(ebb_output_of(job->step, Y_C)), state_row(self, member),
                     done > 0 ? self->memory : NULL, i);
        }
    }
}

static void store_step(const sequences *self, int64_t done) {
    const recurrence *job = self->job;
    for (int64_t i = 0, member = self->members.first; i < self->members.count; i++, member++) {
        const int64_t time = time_of(self, member, done);
        const int64_t row = job->batch_first
                                ? (member * job->steps + time) * job->directions + self->direction
                                : (time * job->directions + self->direction) * job->batch + member;
        copy_row(job, simd_floats(job->step->outputs[Y]), row,
                 done < length_of(job, member) ? self->hidden : NULL, i);
    }
    store_ends(self, done + 1);
}

/* A sequence that has ended goes on being computed, and is ignored. */
static void run_steps(sequences *self, simd_range steps, float *gates) {
    const recurrence *job = self->job;
    const ebb_operand *input = job->step->inputs[X];
    ptrdiff_t offsets[ROWS_TOGETHER];
    simd_left rows = {input->data, offsets, .rows = 0};
    for (int64_t done = steps.first; done < steps.first + steps.count; done++) {
        for (int64_t i = 0, member = self->members.first; i < self->members.count; i++, member++) {
            const int64_t time = time_of(self, member, done);
            offsets[rows.rows++] =
                (job->batch_first ? member * job->steps + time : time * job->batch + member) *
                input->dims[2];
        }
    }
    for (int64_t gate = 0; gate < job->cell->gates; gate++) {
        multiply(self, W, gate, rows, NULL, gates + gate * rows.rows * job->size);
    }
    for (int64_t i = 0; i < steps.count; i++) {
        for (int64_t gate = 0; gate < job->cell->gates; gate++) {
            self->gates[gate] = gates + (gate * rows.rows + i * self->members.count) * job->size;
        }
        job->cell->advance(self);
        store_step(self, steps.first + i);
    }
}

static const ebb_activation_kind function_kinds[] = {EBB_ACTIVATION_SIGMOID, EBB_ACTIVATION_TANH,
                                                     EBB_ACTIVATION_RELU};

static void run_sequences(const void *argument, int64_t item, float *slot) {
    const recurrence *job = argument;
    const ebb_step *step = job->step;
    sequences self = {.job = job,
                      .direction = item / job->member_groups,
                      .members =
                          simd_part(job->batch, job->member_groups, item % job->member_groups)};
    const int64_t floats = self.members.count * job->size;
    self.hidden = slot;
    self.memory = slot + floats;
    self.spare = slot + 2 * floats;
    const int64_t *functions = ebb_op_attribute(step->op, "activations")->ints;
    for (int64_t i = 0; i < job->cell->functions; i++) {
        self.functions[i] = EBB_NO_ACTIVATION;
        self.functions[i].kind =
            function_kinds[functions[self.direction * job->cell->functions + i]];
    }
    for (int64_t i = 0; i < self.members.count; i++) {
        const int64_t row = state_row(&self, self.members.first + i);
        copy_row(job, self.hidden, i, simd_floats(ebb_input_of(step, INITIAL_H)), row);
        copy_row(job, self.memory, i, simd_floats(ebb_input_of(step, INITIAL_C)), row);
    }
    store_ends(&self, 0);
    const int64_t together = ROWS_TOGETHER / self.members.count;
    for (int64_t done = 0; done < job->steps; done += together) {
        run_steps(&self, (simd_range){done, ebb_min(together, job->steps - done)},
                  slot + 3 * floats);
    }
}

/* ---- The kernels ---- */

/* While an input's rank is unknown, the core has not checked the weights' shapes. */
static bool has_whole_gates(const ebb_operand *from_input, const ebb_operand *from_state) {
    return ebb_is_packable(from_input) && ebb_is_packable(from_state) && from_input->rank == 3 &&
           from_state->rank == 3 && from_input->dims[1] == from_state->dims[1] &&
           from_state->dims[1] % from_state->dims[2] == 0;
}

static int32_t accept_recurrent(const ebb_step *step) {
    const ebb_attribute *functions = ebb_op_attribute(step->op, "activations");
    bool is_usual = !ebb_input_of(step, PEEPHOLES) && !ebb_op_int(step->op, "input_forget") &&
                    isinf(ebb_op_float(step->op, "clip"));
    for (int64_t i = 0; i < functions->count; i++) {
        is_usual =
            is_usual && (size_t)functions->ints[i] < sizeof function_kinds / sizeof *function_kinds;
    }
    return is_usual && step->inputs[X]->dtype == EBB_FLOAT32 &&
           has_whole_gates(step->inputs[W], step->inputs[R]);
}

static bool pack_gates(const ebb_step *step, const ebb_operand *weights, ebb_allocator *allocator,
                       simd_matrix *out_first, ebb_error *error) {
    const int64_t size = step->inputs[R]->dims[2];
    const int64_t depth = weights->dims[2];
    const int64_t count = weights->dims[0] * weights->dims[1] / size;
    *out_first = simd_matrix_of(simd_routines_of(step), depth, 1, size);
    out_first->data = allocator->allocate(
        allocator, count * simd_matrix_floats(out_first) * sizeof(float), error);
    for (int64_t i = 0; out_first->data && i < count; i++) {
        const simd_matrix matrix = simd_matrix_at(out_first, i);
        const simd_unpacked from = simd_unpacked_of(simd_floats(weights) + i * size * depth,
                                                    simd_plain_depth(depth, 1), depth);
        simd_pack(&matrix, &from);
    }
    return out_first->data != NULL;
}

static ebb_status create_recurrent(const ebb_step *step, ebb_allocator *allocator,
                                   ebb_created *out_created, ebb_error *error) {
    packed *weights = allocator->allocate(allocator, sizeof *weights, error);
    if (!weights || !pack_gates(step, step->inputs[W], allocator, &weights->from_input, error) ||
        !pack_gates(step, step->inputs[R], allocator, &weights->from_state, error)) {
        return EBB_ERROR_MEMORY;
    }
    out_created->instance = weights;
    out_created->packed_inputs = EBB_INPUT(W) | EBB_INPUT(R);
    return EBB_OK;
}

static recurrence describe(const ebb_step *step) {
    const int64_t *dims = step->inputs[X]->dims;
    recurrence job = {.step = step,
                      .routines = simd_routines_of(step),
                      .cell = step->kernel_data,
                      .weights = step->instance,
                      .batch_first = ebb_op_int(step->op, "layout") != 0,
                      .directions = step->inputs[R]->dims[0],
                      .size = step->inputs[R]->dims[2]};
    job.steps = dims[job.batch_first];
    job.batch = dims[!job.batch_first];
    const int64_t rows = job.steps * job.batch;
    job.work.cycles = (double)(job.directions * job.cell->gates) *
                      (simd_product_cycles(&job.weights->from_input, rows) +
                       4 * simd_product_cycles(&job.weights->from_state, rows));
    const int64_t threads = ebb_divide_up(simd_threads_for(step, job.work.cycles), job.directions);
    job.member_groups = ebb_clamp(threads, ebb_divide_up(job.batch, MOST_MEMBERS), job.batch);
    job.work.count = job.directions * job.member_groups;
    job.work.slot_floats =
        (3 * ebb_min(job.batch, MOST_MEMBERS) + job.cell->gates * ebb_min(rows, ROWS_TOGETHER)) *
        job.size;
    job.work.multiplies = true;
    job.work.run = run_sequences;
    return job;
}

static ebb_status measure_recurrent(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    const recurrence job = describe(step);
    simd_work_measure(step, &job.work, job.work.slot_floats, out_needs);
    return EBB_OK;
}

static ebb_status run_recurrent(const ebb_step *step, ebb_error *error) {
    const recurrence job = describe(step);
    for (int64_t i = 0; i < job.batch; i++) {
        if (length_of(&job, i) < 0 || length_of(&job, i) > job.steps) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "sequence_lens must be from 0 to %" PRId64 ", not %" PRId64,
                                    job.steps, length_of(&job, i));
        }
    }
    simd_work_run(step, &job.work, &job);
    return EBB_OK;
}

#define RECURRENT(name, ...)                                                                       \
    {                                                                                              \
        .op = (name), .data = &(const cell){__VA_ARGS__}, .accept = accept_recurrent,              \
        .create = create_recurrent, .measure = measure_recurrent, .run = run_recurrent             \
    }

const ebb_kernel simd_recurrent_kernels[] = {
    RECURRENT("RNN", 1, 1, advance_rnn),
    RECURRENT("GRU", 3, 2, advance_gru),
    RECURRENT("LSTM", 4, 3, advance_lstm),
    {0},
};
