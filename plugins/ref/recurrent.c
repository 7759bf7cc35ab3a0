/* RNN, GRU and LSTM. Each sequence of the batch, in each direction, is an item of its own, whose
 * state stays in float64 from step to step. */
#include <inttypes.h>
#include <math.h>

#include "plugins/ref/formulas.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/vectors.h"

enum { X, W, R, B, SEQUENCE_LENS, INITIAL_H, INITIAL_C, PEEPHOLES };
enum { Y, Y_H, Y_C };

/* One item at work. Its vectors lie in a slot of the workspace. */
typedef struct sequence {
    const ebb_step *step;
    const struct cell *cell;
    int64_t direction;
    int64_t size; /* of the hidden state, and of each gate */
    double clip;
    bool variant; /* input_forget, or linear_before_reset */
    const int64_t *functions;
    const float *alphas;
    const float *betas;
    double *hidden;
    double *memory; /* LSTM's cell state */
    double *spare;
    double *peepholes;
    double *gates;
    double *biases; /* those of W, then those of R */
} sequence;

enum { VECTORS_BESIDE_GATES = 6, VECTORS_PER_GATE = 3 };

typedef struct cell {
    int64_t gates;
    int64_t functions;
    /* Updates the state from `gates`, which hold what the input and its bias give them. */
    void (*advance)(const sequence *self);
} cell;

/* ---- Activations ---- */

static void affine(ref_block *block) {
    double *values = block->out;
    for (int64_t i = 0; i < block->count; i++) {
        values[i] = block->alpha * values[i] + block->beta;
    }
}

static void scaled_tanh(ref_block *block) {
    double *values = block->out;
    for (int64_t i = 0; i < block->count; i++) {
        values[i] = block->alpha * tanh(block->beta * values[i]);
    }
}

/* By their numbers in docs/kernels.md. */
static const ref_formula *const activations[] = {
    &ref_sigmoid,
    &ref_tanh,
    &ref_relu,
    &(const ref_formula){.float64 = affine},
    &ref_leaky_relu,
    &ref_thresholded_relu,
    &(const ref_formula){.float64 = scaled_tanh},
    &ref_hard_sigmoid,
    &ref_elu,
    &ref_softsign,
    &ref_softplus,
};

static void apply(const sequence *self, int function, double *values) {
    activations[self->functions[function]]->float64(&(ref_block){.count = self->size,
                                                                 .out = values,
                                                                 .in = {values},
                                                                 .alpha = self->alphas[function],
                                                                 .beta = self->betas[function]});
}

static void activate_gate(const sequence *self, int function, double *gate) {
    ref_clip_fixed.float64(&(ref_block){
        .count = self->size, .out = gate, .in = {gate}, .alpha = -self->clip, .beta = self->clip});
    apply(self, function, gate);
}

/* ---- Cells ---- */

static double *gate_at(const sequence *self, int64_t gate) {
    return self->gates + gate * self->size;
}

/* Adds what W or R, and its bias, make of a vector for `count` gates from `gate` on. */
static void add_layer(const sequence *self, uint32_t layer, int64_t gate, int64_t count,
                      ref_span vector, double *sums) {
    const ebb_operand *weights = self->step->inputs[layer];
    int64_t columns = weights->dims[2];
    int64_t row = self->direction * weights->dims[1] + gate * self->size;
    const double *biases = self->biases + (layer == R ? weights->dims[1] : 0) + gate * self->size;
    ref_update(&ref_add, EBB_FLOAT64, sums, biases, count * self->size);
    ref_add_row_products(
        sums,
        (ref_matrix){ref_span_of(weights, row * columns, 1), columns, count * self->size, columns},
        vector);
}

static void add_recurrence(const sequence *self, int64_t gate, int64_t count, double *state,
                           double *sums) {
    add_layer(self, R, gate, count, ref_dense(state, EBB_FLOAT64), sums);
}

static void advance_rnn(const sequence *self) {
    add_recurrence(self, 0, 1, self->hidden, self->gates);
    activate_gate(self, 0, self->gates);
    memcpy(self->hidden, self->gates, self->size * sizeof(double));
}

static void advance_gru(const sequence *self) {
    enum { UPDATE, RESET, CANDIDATE };
    double *update = gate_at(self, UPDATE);
    double *reset = gate_at(self, RESET);
    double *candidate = gate_at(self, CANDIDATE);
    add_recurrence(self, UPDATE, 2, self->hidden, update);
    activate_gate(self, 0, update);
    activate_gate(self, 0, reset);
    if (self->variant) {
        memset(self->spare, 0, self->size * sizeof(double));
        add_recurrence(self, CANDIDATE, 1, self->hidden, self->spare);
        ref_update(&ref_multiply, EBB_FLOAT64, reset, self->spare, self->size);
        ref_update(&ref_add, EBB_FLOAT64, candidate, reset, self->size);
    } else {
        ref_update(&ref_multiply, EBB_FLOAT64, reset, self->hidden, self->size);
        add_recurrence(self, CANDIDATE, 1, reset, candidate);
    }
    activate_gate(self, 1, candidate);
    for (int64_t i = 0; i < self->size; i++) {
        self->hidden[i] = (1 - update[i]) * candidate[i] + update[i] * self->hidden[i];
    }
}

/* Finishes one of the three gates that may see the cell state. */
static double *open_gate(const sequence *self, int64_t gate) {
    double *values = gate_at(self, gate);
    for (int64_t i = 0; self->step->inputs[PEEPHOLES] && i < self->size; i++) {
        values[i] += self->peepholes[gate * self->size + i] * self->memory[i];
    }
    activate_gate(self, 0, values);
    return values;
}

static void advance_lstm(const sequence *self) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE, GATES };
    add_recurrence(self, 0, GATES, self->hidden, self->gates);
    const double *input = open_gate(self, INPUT);
    const double *forget = open_gate(self, FORGET);
    double *candidate = gate_at(self, CANDIDATE);
    activate_gate(self, 1, candidate);
    for (int64_t i = 0; i < self->size; i++) {
        double kept = self->variant ? 1 - input[i] : forget[i];
        self->memory[i] = kept * self->memory[i] + input[i] * candidate[i];
        self->hidden[i] = self->memory[i];
    }
    apply(self, 2, self->hidden);
    ref_update(&ref_multiply, EBB_FLOAT64, self->hidden, open_gate(self, OUTPUT), self->size);
}

/* ---- Sequences ---- */

/* Zeros stand for an input that is left out. */
static void load_row(const ebb_operand *input, int64_t row, int64_t length, double *values) {
    if (input) {
        ref_load_reals(values, ref_span_of(input, row * length, 1), length);
    } else {
        memset(values, 0, length * sizeof *values);
    }
}

static sequence start_sequence(const ebb_step *step, int64_t direction, int64_t state_row,
                               double *slot) {
    const cell *kind = step->kernel_data;
    int64_t size = step->inputs[R]->dims[2];
    int64_t first = direction * kind->functions;
    sequence self = {
        .step = step,
        .cell = kind,
        .direction = direction,
        .size = size,
        .clip = ebb_op_float(step->op, "clip"),
        .variant =
            ebb_op_int(step->op, "input_forget") || ebb_op_int(step->op, "linear_before_reset"),
        .functions = ebb_op_attribute(step->op, "activations")->ints + first,
        .alphas = ebb_op_attribute(step->op, "activation_alpha")->floats + first,
        .betas = ebb_op_attribute(step->op, "activation_beta")->floats + first,
        .hidden = slot,
        .memory = slot + size,
        .spare = slot + 2 * size,
        .peepholes = slot + 3 * size,
        .gates = slot + VECTORS_BESIDE_GATES * size,
        .biases = slot + (VECTORS_BESIDE_GATES + kind->gates) * size,
    };
    load_row(step->inputs[INITIAL_H], state_row, size, self.hidden);
    load_row(ebb_input_of(step, INITIAL_C), state_row, size, self.memory);
    load_row(ebb_input_of(step, PEEPHOLES), direction, 3 * size, self.peepholes);
    load_row(step->inputs[B], direction, 2 * kind->gates * size, self.biases);
    return self;
}

/* Stores zeros unless the state is `valid`. */
static void store_state(const sequence *self, uint32_t index, int64_t row, double *state,
                        bool valid) {
    const ebb_operand *output = ebb_output_of(self->step, index);
    if (output && valid) {
        ref_store_reals(ref_span_of(output, row * self->size, 1), state, self->size);
    } else if (output) {
        ref_fill(ref_span_of(output, row * self->size, 1), 0, self->size);
    }
}

static void run_sequence(const void *job, int64_t item, void *slot) {
    const ebb_step *step = job;
    const ebb_operand *x = step->inputs[X];
    bool batch_first = ebb_op_int(step->op, "layout") != 0;
    int64_t steps = x->dims[batch_first];
    int64_t batch = x->dims[!batch_first];
    int64_t directions = step->inputs[R]->dims[0];
    int64_t direction = item / batch;
    int64_t member = item % batch;
    bool backwards = direction == 1 || strcmp(ebb_op_string(step->op, "direction"), "reverse") == 0;
    const ebb_operand *lengths = step->inputs[SEQUENCE_LENS];
    int64_t length = lengths ? ref_integer_at(lengths, member) : steps;

    int64_t state_row = batch_first ? member * directions + direction : item;
    sequence self = start_sequence(step, direction, state_row, slot);
    for (int64_t done = 0; done < steps; done++) {
        int64_t time = backwards && done < length ? length - 1 - done : done;
        int64_t row = batch_first ? member * steps + time : time * batch + member;
        if (done < length) {
            memset(self.gates, 0, self.cell->gates * self.size * sizeof(double));
            add_layer(&self, W, 0, self.cell->gates, ref_span_of(x, row * x->dims[2], 1),
                      self.gates);
            self.cell->advance(&self);
        }
        store_state(&self, Y,
                    batch_first ? row * directions + direction : time * directions * batch + item,
                    self.hidden, done < length);
    }
    /* As in ONNX Runtime, a sequence of no steps ends in zeros and not in its initial state. */
    store_state(&self, Y_H, state_row, self.hidden, length > 0);
    store_state(&self, Y_C, state_row, self.memory, length > 0);
}

static ref_slotted sequences_of(const ebb_step *step) {
    const cell *kind = step->kernel_data;
    const int64_t *x = step->inputs[X]->dims;
    const int64_t *r = step->inputs[R]->dims;
    bool batch_first = ebb_op_int(step->op, "layout") != 0;
    return (ref_slotted){.count = r[0] * x[!batch_first],
                         .cost = (double)x[batch_first] * (double)r[1] * (double)(x[2] + r[2]),
                         .slot_bytes = (VECTORS_BESIDE_GATES + VECTORS_PER_GATE * kind->gates) *
                                       r[2] * sizeof(double),
                         .run = run_sequence};
}

static ebb_status measure_recurrent(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    ref_slotted sequences = sequences_of(step);
    ref_slotted_measure(step, &sequences, out_needs);
    return EBB_OK;
}

static ebb_status run_recurrent(const ebb_step *step, ebb_error *error) {
    int64_t steps = step->inputs[X]->dims[ebb_op_int(step->op, "layout")];
    const ebb_operand *lengths = step->inputs[SEQUENCE_LENS];
    for (int64_t i = 0; i < ebb_length_of(lengths); i++) {
        int64_t length = ref_integer_at(lengths, i);
        if (length < 0 || length > steps) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "sequence_lens must be from 0 to %" PRId64 ", not %" PRId64,
                                    steps, length);
        }
    }
    ref_slotted sequences = sequences_of(step);
    ref_slotted_run(step, &sequences, step);
    return EBB_OK;
}

#define RECURRENT(name, ...)                                                                       \
    {                                                                                              \
        .op = (name), .data = &(const cell){__VA_ARGS__}, .measure = measure_recurrent,            \
        .run = run_recurrent                                                                       \
    }

const ebb_kernel ref_recurrent_kernels[] = {
    RECURRENT("RNN", 1, 1, advance_rnn),
    RECURRENT("GRU", 3, 2, advance_gru),
    RECURRENT("LSTM", 4, 3, advance_lstm),
    {0},
};
