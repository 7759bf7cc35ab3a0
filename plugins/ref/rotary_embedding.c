/* RotaryEmbedding. */
#include <inttypes.h>

#include "plugins/ref/heads.h"
#include "plugins/ref/parallel.h"

enum { COSINES = 1, SINES, POSITIONS };

typedef struct rotation {
    const ebb_step *step;
    ref_heads input;
    ref_heads output;
    int64_t pairs;
    int64_t stride;           /* from one pair to the next */
    int64_t distance;         /* between the two of a pair */
    int64_t token_strides[3]; /* in the positions, or without them in the angles */
} rotation;

static void rotate_vector(const rotation *job, ref_span to, ref_span from, int64_t angles) {
    to.stride = from.stride = job->stride;
    for (int64_t first = 0; first < job->pairs; first += REF_BLOCK) {
        int64_t count = ebb_min(REF_BLOCK, job->pairs - first);
        int64_t offset = first * job->stride;
        double cosines[REF_BLOCK];
        double sines[REF_BLOCK];
        double real[REF_BLOCK];
        double imaginary[REF_BLOCK];
        ref_load_reals(cosines, ref_span_of(job->step->inputs[COSINES], angles + first, 1), count);
        ref_load_reals(sines, ref_span_of(job->step->inputs[SINES], angles + first, 1), count);
        ref_load_reals(real, ref_shift(from, offset), count);
        ref_load_reals(imaginary, ref_shift(from, offset + job->distance), count);
        for (int64_t i = 0; i < count; i++) {
            double turned = cosines[i] * real[i] - sines[i] * imaginary[i];
            imaginary[i] = sines[i] * real[i] + cosines[i] * imaginary[i];
            real[i] = turned;
        }
        ref_store_reals(ref_shift(to, offset), real, count);
        ref_store_reals(ref_shift(to, offset + job->distance), imaginary, count);
    }
}

static void rotate_tokens(void *argument, int64_t begin, int64_t end) {
    const rotation *job = argument;
    const ebb_operand *positions = job->step->inputs[POSITIONS];
    for (int64_t item = begin; item < end; item++) {
        int64_t batch = item / job->input.tokens;
        int64_t token = item % job->input.tokens;
        int64_t place = batch * job->token_strides[0] + token * job->token_strides[1];
        int64_t angles = positions ? ref_integer_at(positions, place) * job->pairs : place;
        for (int64_t head = 0; head < job->input.heads; head++) {
            ref_span from = ref_head_vector(&job->input, batch, head, token);
            ref_span to = ref_head_vector(&job->output, batch, head, token);
            rotate_vector(job, to, from, angles);
            ref_convert(ref_shift(to, 2 * job->pairs), ref_shift(from, 2 * job->pairs),
                        job->input.size - 2 * job->pairs);
        }
    }
}

static ebb_status run_rotary_embedding(const ebb_step *step, ebb_error *error) {
    const ebb_operand *cosines = step->inputs[COSINES];
    const ebb_operand *positions = step->inputs[POSITIONS];
    for (int64_t i = 0; i < ebb_length_of(positions); i++) {
        int64_t position = ref_integer_at(positions, i);
        if (position < 0 || position >= cosines->dims[0]) {
            return step->host->fail(error, EBB_ERROR_INPUT,
                                    "position %" PRId64 " is outside a cache of %" PRId64, position,
                                    cosines->dims[0]);
        }
    }
    int64_t heads = ebb_op_int(step->op, "num_heads");
    bool interleaved = ebb_op_int(step->op, "interleaved") != 0;
    int64_t pairs = cosines->dims[cosines->rank - 1];
    rotation job = {.step = step,
                    .input = ref_heads_of(step->inputs[0], heads),
                    .output = ref_heads_of(step->outputs[0], heads),
                    .pairs = pairs,
                    .stride = interleaved ? 2 : 1,
                    .distance = interleaved ? 1 : pairs};
    ebb_broadcast_strides(positions ? positions : cosines, positions ? 2 : 3, job.token_strides);
    ref_parallel(step, step->inputs[0]->dims[0] * job.input.tokens,
                 2 * job.input.heads * job.input.size, rotate_tokens, &job);
    return EBB_OK;
}

const ebb_kernel ref_rotary_embedding_kernels[] = {
    {.op = "RotaryEmbedding", .run = run_rotary_embedding, .in_place_inputs = EBB_INPUT(0)},
    {0},
};
