/* DFT and STFT: where the lines that they transform lie. The tables for a length are a step's
 * state, so they are built once. */
#include "plugins/ref/fft.h"
#include "plugins/ref/parallel.h"
#include "plugins/ref/values.h"

/* The lines of one operand. Distances count elements, of which a complex number has two. */
typedef struct lines {
    const ebb_operand *operand;
    int64_t parts;  /* 1 or 2 */
    int64_t length; /* in numbers; an input is cut or padded to the transform's */
    int64_t stride;
    int64_t line_pitch;
    int64_t group_pitch;
} lines;

typedef struct transform {
    const ref_fft *fft;
    int64_t length;
    int64_t groups;
    int64_t group_lines;
    lines input;
    lines output;
    const ebb_operand *window; /* may be NULL */
    bool inverse;
} transform;

static ref_span part_of(const transform *job, const lines *side, int64_t line, int64_t part) {
    int64_t offset =
        line / job->group_lines * side->group_pitch + line % job->group_lines * side->line_pitch;
    return ref_span_of(side->operand, offset + part, side->stride);
}

static ref_span part_of_buffer(ref_complex *values, int64_t part) {
    return ref_shift((ref_span){values, EBB_FLOAT64, 2}, part);
}

static void apply_window(const transform *job, ref_complex *values) {
    for (int64_t first = 0; first < job->length; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, job->length - first);
        double weights[REF_BLOCK];
        ref_load_reals(weights, ref_span_of(job->window, first, 1), count);
        for (int64_t i = 0; i < count; i++) {
            values[first + i].real *= weights[i];
            values[first + i].imaginary *= weights[i];
        }
    }
}

/* Makes one side of a spectrum into the whole spectrum of a real signal. */
static void mirror(ref_complex *values, int64_t length) {
    for (int64_t i = 1; i < length - i; i++) {
        values[length - i] = (ref_complex){values[i].real, -values[i].imaginary};
    }
}

static void conjugate_and_divide(ref_complex *values, int64_t count, double divisor) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = (ref_complex){values[i].real / divisor, -values[i].imaginary / divisor};
    }
}

static void transform_line(const void *argument, int64_t line, void *slot) {
    const transform *job = argument;
    ref_complex *values = memset(slot, 0, job->length * sizeof *values);
    int64_t given = ebb_min(job->input.length, job->length);
    for (int64_t part = 0; given > 0 && part < job->input.parts; part++) {
        ref_convert(part_of_buffer(values, part), part_of(job, &job->input, line, part), given);
    }
    if (job->window) {
        apply_window(job, values);
    }
    if (job->output.parts == 1) {
        mirror(values, job->length);
    }
    if (job->inverse) {
        conjugate_and_divide(values, job->length, 1);
    }
    values = ref_fft_run(job->fft, values);
    if (job->inverse) {
        conjugate_and_divide(values, job->length, (double)job->length);
    }
    for (int64_t part = 0; part < job->output.parts; part++) {
        ref_convert(part_of(job, &job->output, line, part), part_of_buffer(values, part),
                    job->output.length);
    }
}

static lines lines_along(const ebb_operand *operand, int32_t axis) {
    int64_t parts = operand->dims[operand->rank - 1];
    int64_t stride = ebb_dims_product(operand, axis + 1, operand->rank);
    return (lines){operand, parts, operand->dims[axis],
                   stride,  parts, operand->dims[axis] * stride};
}

static transform describe_dft(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    const ebb_operand *output = step->outputs[0];
    int32_t axis = (int32_t)ebb_from_end(step->inputs[2] ? ref_integer_at(step->inputs[2], 0) : -2,
                                         input->rank);
    bool inverse = ebb_op_int(step->op, "inverse") != 0;
    return (transform){.length = step->inputs[1] ? ref_integer_at(step->inputs[1], 0)
                                                 : (inverse ? output : input)->dims[axis],
                       .groups = ebb_dims_product(input, 0, axis),
                       .group_lines = ebb_dims_product(input, axis + 1, input->rank - 1),
                       .input = lines_along(input, axis),
                       .output = lines_along(output, axis),
                       .inverse = inverse};
}

/* A group is one signal, and its lines are the frames. */
static transform describe_stft(const ebb_step *step) {
    const ebb_operand *signal = step->inputs[0];
    const ebb_operand *window = step->inputs[2];
    const ebb_operand *output = step->outputs[0];
    int64_t length = step->inputs[3] ? ref_integer_at(step->inputs[3], 0)
                     : window        ? window->dims[0]
                                     : signal->dims[1];
    int64_t parts = ebb_dims_product(signal, 2, signal->rank);
    int64_t hop = ref_integer_at(step->inputs[1], 0);
    int64_t frames = output->dims[1];
    int64_t bins = output->dims[2];
    return (transform){
        .length = length,
        .groups = signal->dims[0],
        .group_lines = frames,
        .input = {signal, parts, length, parts, hop * parts, signal->dims[1] * parts},
        .output = {output, 2, bins, 2, bins * 2, frames * bins * 2},
        .window = window};
}

static transform describe(const ebb_step *step) {
    return strcmp(step->op->name, "STFT") == 0 ? describe_stft(step) : describe_dft(step);
}

static ref_slotted items_of(const transform *job) {
    enum { COST_OF_A_NUMBER = 16 };
    return (ref_slotted){.count = job->groups * job->group_lines,
                         .cost = COST_OF_A_NUMBER * (double)job->length,
                         .slot_bytes = ref_fft_buffer_bytes(job->length),
                         .run = transform_line};
}

static ebb_status measure_transform(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    transform job = describe(step);
    ref_slotted items = items_of(&job);
    ref_slotted_measure(step, &items, out_needs);
    out_needs->state_bytes = ref_fft_bytes(job.length);
    out_needs->key_bytes = sizeof job.length;
    memcpy(out_needs->key, &job.length, sizeof job.length);
    return EBB_OK;
}

static ebb_status build_tables(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                               ebb_error *error) {
    int64_t length = describe(step).length;
    *out_state = allocator->allocate(allocator, ref_fft_bytes(length), error);
    if (!*out_state) {
        return EBB_ERROR_MEMORY;
    }
    ref_fft_prepare(*out_state, length);
    return EBB_OK;
}

static ebb_status run_transform(const ebb_step *step, ebb_error *error) {
    (void)error;
    transform job = describe(step);
    ref_slotted items = items_of(&job);
    job.fft = step->state;
    ref_slotted_run(step, &items, &job);
    return EBB_OK;
}

const ebb_kernel ref_fourier_kernels[] = {
    {.op = "DFT", .measure = measure_transform, .specialize = build_tables, .run = run_transform},
    {.op = "STFT", .measure = measure_transform, .specialize = build_tables, .run = run_transform},
    {0},
};
