/* Element-wise ops, alone or in chains. Each is a short program, which runs over one block of the
 * output at a time, so that what passes between its steps stays in the first-level cache. */
#include <math.h>

#include "plugins/common/walk.h"
#include "plugins/simd/parallel.h"

enum { MOST_INPUTS = 8, MOST_STEPS = 8, SO_FAR = -1, BLOCK = 1024, BLOCKS_IN_AN_ITEM = 16 };

typedef struct instruction {
    bool is_binary;
    simd_operator how;
    ebb_activation activation;
    int64_t left; /* an input, or SO_FAR */
    int64_t right;
} instruction;

typedef struct program {
    int64_t count;
    instruction steps[MOST_STEPS];
} program;

typedef struct evaluation {
    const simd_routines *routines;
    const program *program;
    uint32_t input_count;
    const float *inputs[MOST_INPUTS];
    ebb_walk walks[MOST_INPUTS];
    float *out;
    int64_t elements;
    int64_t block;
} evaluation;

/* ---- Running a program ---- */

/* An input's part of a block, when that is not one run of its memory. */
typedef struct gathered {
    _Alignas(64) float values[BLOCK];
    int64_t pattern; /* the offset of the run that `values` repeats, or -1 */
} gathered;

static void gather(const ebb_walk *walk, const float *input, ebb_cursor at, int64_t count,
                   float *to) {
    const ptrdiff_t pitch = walk->axes[0].from;
    for (int64_t run = 0; count > 0; count -= run, to += run) {
        run = ebb_cursor_run(walk, &at, count);
        if (pitch == 1) {
            memcpy(to, input + at.from, run * sizeof *to);
        } else {
            for (int64_t i = 0; i < run; i++) {
                to[i] = input[at.from + i * pitch];
            }
        }
        ebb_cursor_advance(walk, &at, run);
    }
}

static simd_run read_block(const ebb_walk *walk, const float *input, simd_range block,
                           gathered *spare) {
    const ebb_walk_axis *axes = walk->axes;
    ebb_cursor at;
    ebb_cursor_seek(walk, block.first, &at);
    if (axes[0].from <= 1 && ebb_cursor_run(walk, &at, block.count) == block.count) {
        return (simd_run){input + at.from, axes[0].from == 0};
    }
    /* A value for each channel of channels-last pixels is the same in block after block. */
    const bool is_pattern = walk->rank > 1 && axes[1].from == 0 && at.index[0] == 0 &&
                            (axes[1].size - at.index[1]) * axes[0].size >= block.count;
    if (!is_pattern || spare->pattern != at.from) {
        gather(walk, input, at, block.count, spare->values);
        spare->pattern = is_pattern ? at.from : -1;
    }
    return (simd_run){spare->values, false};
}

static void execute(const simd_routines *routines, const instruction *step, const simd_run *values,
                    int64_t count, float *out) {
    simd_run left = values[step->left];
    if (step->is_binary) {
        routines->combine(step->how, left, values[step->right], count, out);
        return;
    }
    if (left.repeats) {
        const float value = *left.data;
        for (int64_t i = 0; i < count; i++) {
            out[i] = value;
        }
        left.data = out;
    }
    const simd_destination to = {.out = out, .pitch = count, .activation = &step->activation};
    routines->finish(left.data, count, 1, count, &to);
}

static void evaluate_blocks(const void *argument, int64_t item, float *slot) {
    (void)slot;
    const evaluation *job = argument;
    _Alignas(64) float so_far[BLOCK];
    gathered spares[MOST_INPUTS];
    simd_run runs[1 + MOST_INPUTS] = {{so_far, false}};
    simd_run *values = runs - SO_FAR;
    for (uint32_t i = 0; i < job->input_count; i++) {
        spares[i].pattern = -1;
    }
    const int64_t begin = item * BLOCKS_IN_AN_ITEM * job->block;
    const int64_t end = ebb_min(begin + BLOCKS_IN_AN_ITEM * job->block, job->elements);
    for (int64_t first = begin; first < end; first += job->block) {
        const simd_range block = {first, ebb_min(job->block, end - first)};
        for (uint32_t i = 0; i < job->input_count; i++) {
            values[i] = read_block(&job->walks[i], job->inputs[i], block, &spares[i]);
        }
        /* Only the last step writes the output, which may be an input's memory. */
        for (int64_t i = 0; i < job->program->count; i++) {
            execute(job->routines, &job->program->steps[i], values, block.count,
                    i + 1 < job->program->count ? so_far : job->out + first);
        }
    }
}

static void evaluate(const ebb_step *step, const program *steps, const ebb_operand *const *inputs,
                     uint32_t input_count) {
    evaluation job;
    job.routines = simd_routines_of(step);
    job.program = steps;
    job.input_count = input_count;
    job.out = step->outputs[0]->data;
    job.elements = ebb_operand_elements(step->outputs[0]);
    job.block = BLOCK;
    for (uint32_t i = 0; i < input_count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): all of these are given
        job.inputs[i] = inputs[i]->data;
        ebb_walk_broadcast(step->outputs[0], inputs[i], &job.walks[i]);
        const int64_t run = job.walks[i].axes[0].size;
        if (job.walks[i].rank > 1 && run < BLOCK) {
            job.block = BLOCK / run * run;
        }
    }
    const simd_work work = {.count = ebb_divide_up(job.elements, BLOCKS_IN_AN_ITEM * job.block),
                            .cycles = (double)job.elements * (double)(steps->count + 1) / 4,
                            .run = evaluate_blocks};
    simd_work_run(step, &work, &job);
}

/* ---- Reading one ---- */

static bool read_instruction(const char *name, float alpha, float beta, instruction *out_step) {
    static const char *const operators[] = {[SIMD_ADD] = "Add",
                                            [SIMD_SUBTRACT] = "Sub",
                                            [SIMD_MULTIPLY] = "Mul",
                                            [SIMD_DIVIDE] = "Div",
                                            [SIMD_PRELU] = "PRelu"};
    *out_step = (instruction){.activation = EBB_NO_ACTIVATION, .left = 0, .right = 1};
    for (simd_operator how = SIMD_ADD; how <= SIMD_PRELU; how++) {
        if (strcmp(name, operators[how]) == 0) {
            out_step->is_binary = true;
            out_step->how = how;
            return true;
        }
    }
    out_step->activation.kind = ebb_activation_named(name);
    out_step->activation.alpha = alpha;
    out_step->activation.beta = beta;
    return out_step->activation.kind != EBB_ACTIVATION_UNKNOWN;
}

static bool read_chain(const ebb_op *op, program *out_program) {
    const ebb_attribute *left = ebb_op_attribute(op, "left");
    const char *names = ebb_op_string(op, "ops");
    out_program->count = left->count;
    for (int64_t i = 0; i < left->count && i < MOST_STEPS; i++) {
        char name[32] = "";
        const size_t length = strcspn(names, ",");
        memcpy(name, names, ebb_min((int64_t)length, sizeof name - 1));
        names += length + (names[length] == ',');
        instruction *step = &out_program->steps[i];
        if (!read_instruction(name, ebb_op_attribute(op, "alphas")->floats[i],
                              ebb_op_attribute(op, "betas")->floats[i], step)) {
            return false;
        }
        step->left = left->ints[i];
        step->right = ebb_op_attribute(op, "right")->ints[i];
    }
    return left->count <= MOST_STEPS;
}

static int32_t accept_chain(const ebb_step *step) {
    program steps;
    return simd_accept_floats(step) && step->input_count <= MOST_INPUTS &&
           read_chain(step->op, &steps);
}

static ebb_status run_chain(const ebb_step *step, ebb_error *error) {
    (void)error;
    program steps;
    if (read_chain(step->op, &steps)) {
        evaluate(step, &steps, step->inputs, step->input_count);
    }
    return EBB_OK;
}

static ebb_status run_single(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_op *op = step->op;
    const bool is_approximate = strcmp(ebb_op_string(op, "approximate"), "tanh") == 0;
    program steps;
    steps.count = 1;
    read_instruction(is_approximate ? "GeluTanh" : op->name, ebb_op_float(op, "alpha"),
                     ebb_op_float(op, "beta"), steps.steps);
    ebb_activation *activation = &steps.steps[0].activation;
    if (activation->kind == EBB_ACTIVATION_CLIP) {
        activation->alpha = ebb_input_of(step, 1) ? *simd_floats(step->inputs[1]) : -INFINITY;
        activation->beta = ebb_input_of(step, 2) ? *simd_floats(step->inputs[2]) : INFINITY;
    }
    evaluate(step, &steps, step->inputs, steps.steps[0].is_binary ? 2 : 1);
    return EBB_OK;
}

/* ---- BatchNormalization ---- */

enum { BATCH_X, BATCH_SCALE, BATCH_BIAS, BATCH_MEAN, BATCH_VARIANCE };

/* The workspace holds a factor for each channel. */
static ebb_status measure_batch_norm(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    out_needs->least_workspace_bytes =
        ebb_operand_elements(step->inputs[BATCH_SCALE]) * sizeof(float);
    return EBB_OK;
}

static ebb_status run_batch_norm(const ebb_step *step, ebb_error *error) {
    (void)error;
    static const program steps = {3,
                                  {{true, SIMD_SUBTRACT, .left = BATCH_X, .right = BATCH_MEAN},
                                   {true, SIMD_MULTIPLY, .left = SO_FAR, .right = BATCH_SCALE},
                                   {true, SIMD_ADD, .left = SO_FAR, .right = BATCH_BIAS}}};
    const ebb_operand *const *given = step->inputs;
    int64_t dims[EBB_MAX_RANK] = {ebb_operand_elements(given[BATCH_SCALE])};
    const int32_t rank = given[BATCH_X]->rank > 1 ? given[BATCH_X]->rank - 1 : 1;
    for (int32_t axis = 1; axis < rank; axis++) {
        dims[axis] = 1;
    }
    float *factors = step->workspace;
    const double epsilon = ebb_op_float(step->op, "epsilon");
    for (int64_t i = 0; i < dims[0]; i++) {
        factors[i] = (float)(simd_floats(given[BATCH_SCALE])[i] /
                             sqrt(simd_floats(given[BATCH_VARIANCE])[i] + epsilon));
    }
    const ebb_operand scale = {.rank = rank, .dims = dims, .data = factors};
    const ebb_operand bias = {.rank = rank, .dims = dims, .data = given[BATCH_BIAS]->data};
    const ebb_operand mean = {.rank = rank, .dims = dims, .data = given[BATCH_MEAN]->data};
    evaluate(step, &steps, (const ebb_operand *[]){given[BATCH_X], &scale, &bias, &mean}, 4);
    return EBB_OK;
}

#define IN_PLACE .layouts = EBB_ANY_LAYOUT, .in_place_inputs = UINT32_MAX
#define SINGLE(name)                                                                               \
    { .op = (name), IN_PLACE, .accept = simd_accept_floats, .run = run_single }

const ebb_kernel simd_elementwise_kernels[] = {
    SINGLE("Add"),
    SINGLE("Sub"),
    SINGLE("Mul"),
    SINGLE("Div"),
    SINGLE("PRelu"),
    SINGLE("Relu"),
    SINGLE("Sigmoid"),
    SINGLE("Tanh"),
    SINGLE("HardSwish"),
    SINGLE("Gelu"),
    SINGLE("LeakyRelu"),
    SINGLE("Swish"),
    SINGLE("HardSigmoid"),
    SINGLE("Clip"),
    {.domain = "ebb", .op = "FusedElementwise", IN_PLACE, .accept = accept_chain, .run = run_chain},
    {.op = "BatchNormalization",
     .layouts = EBB_ANY_LAYOUT,
     .in_place_inputs = EBB_INPUT(BATCH_X),
     .accept = simd_accept_floats,
     .measure = measure_batch_norm,
     .run = run_batch_norm},
    {0},
};
