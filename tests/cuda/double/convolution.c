#include "tests/cuda/double/convolution.h"

static int64_t positions_of(const tensor *of) {
    return of->sizes[0] * of->sizes[1] * of->sizes[2];
}

int64_t tensor_elements(const tensor *of) {
    return of->outer * of->channels * positions_of(of);
}

static float *read_tensor(const tensor *of, bool as_tf32) {
    return of->id ? read_floats(of->address, tensor_elements(of), of->is_half, as_tf32) : NULL;
}

/* The position in the wide tensor under a tap, or -1. */
static int64_t wide_position(const convolution *job, int64_t narrow, int64_t tap) {
    int64_t position = 0;
    int64_t pitch = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t at = narrow % job->narrow.sizes[axis] * job->strides[axis] -
                           job->before[axis] +
                           tap % job->weights.sizes[axis] * job->dilations[axis];
        if (at < 0 || at >= job->wide.sizes[axis]) {
            return -1;
        }
        position += at * pitch;
        pitch *= job->wide.sizes[axis];
        narrow /= job->narrow.sizes[axis];
        tap /= job->weights.sizes[axis];
    }
    return narrow * pitch + position;
}

static void add_tap(const convolution *job, const float *input, const float *weights, int64_t wide,
                    int64_t narrow, double *sums) {
    const int64_t depth = job->weights.channels;
    const int64_t width = job->narrow.channels / (job->wide.channels / depth);
    for (int64_t channel = 0; channel < job->narrow.channels; channel++) {
        const int64_t in_wide = wide * job->wide.channels + channel / width * depth;
        const int64_t in_narrow = narrow * job->narrow.channels + channel;
        const float *line = weights + channel * positions_of(&job->weights) * depth;
        double sum = 0;
        for (int64_t i = 0; i < depth; i++) {
            if (job->backward) {
                sums[in_wide + i] += (double)input[in_narrow] * line[i];
            } else {
                sum += (double)input[in_wide + i] * line[i];
            }
        }
        if (!job->backward) {
            sums[in_narrow] += sum;
        }
    }
}

void evaluate_convolution(const convolution *job) {
    const tensor *result = job->backward ? &job->wide : &job->narrow;
    float *input = read_tensor(job->backward ? &job->narrow : &job->wide, job->as_tf32);
    float *weights = read_tensor(&job->weights, job->as_tf32);
    float *residual = read_tensor(&job->residual, false);
    float *bias = read_tensor(&job->bias, false);
    double *sums = calloc(tensor_elements(result), sizeof *sums);
    REQUIRE(input && weights && sums);
    for (int64_t narrow = 0; narrow < job->narrow.outer * positions_of(&job->narrow); narrow++) {
        for (int64_t tap = 0; tap < positions_of(&job->weights); tap++) {
            const int64_t wide = wide_position(job, narrow, tap);
            if (wide >= 0) {
                add_tap(job, input, weights + tap * job->weights.channels, wide, narrow, sums);
            }
        }
    }
    for (int64_t i = 0; i < tensor_elements(result); i++) {
        const double sum =
            sums[i] + (residual ? residual[i] : 0) + (bias ? bias[i % result->channels] : 0);
        write_float(result->address, i, result->is_half, job->has_relu && sum < 0 ? 0 : sum);
    }
    free(input);
    free(weights);
    free(residual);
    free(bias);
    free(sums);
}
