/* A depthwise convolution along one line: a few neighbouring outputs of one vector of channels at
 * a time, so that each input is loaded once for all the taps that meet it. */
#include "plugins/simd/vector/set.h"

enum { PIXELS = 8, MOST_FIXED_TAPS = 7 };

typedef struct stretch {
    const simd_depthwise *line;
    int64_t first_input;
    int64_t outputs;
    simd_destination to;
    ending end;
} stretch;

/* Bit i: input `first` + i * `step` is inside the line, for i below `count`. */
static inline uint32_t inside_bits(int64_t first, int64_t step, int count, int64_t width) {
    uint32_t bits = 0;
    if (first >= 0 && first + (count - 1) * step < width) {
        return (1U << count) - 1;
    }
    for (int i = 0; i < count; i++, first += step) {
        bits |= (uint32_t)(first >= 0 && first < width) << i;
    }
    return bits;
}

/* `at` is where the first input would be, if there were no padding. */
TEMPLATE void add_fixed_row(vector *sum, const float *input, ptrdiff_t at, const float *weights,
                            ptrdiff_t channels, uint32_t inside, int taps, int stride) {
    vector weight[MOST_FIXED_TAPS];
    UNROLLED for (int tap = 0; tap < taps; tap++) {
        weight[tap] = load(weights + tap * channels);
    }
    UNROLLED for (int i = 0; i < (PIXELS - 1) * stride + taps; i++, at += channels) {
        if (__builtin_expect(inside >> i & 1, 1)) {
            vector value = load(input + at);
            UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
                int tap = i - pixel * stride;
                if (tap >= 0 && tap < taps) {
                    sum[pixel] += value * weight[tap];
                }
            }
        }
    }
}

TEMPLATE void add_any_row(vector *sum, const float *input, const float *weights,
                          const simd_depthwise *line, int64_t first) {
    for (int64_t tap = 0; tap < line->taps; tap++, first += line->dilation) {
        uint32_t inside = inside_bits(first, line->stride, PIXELS, line->input_width);
        vector weight = load(weights + tap * line->channels);
        UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
            if (inside >> pixel & 1) {
                sum[pixel] +=
                    load(input + (first + pixel * line->stride) * line->channels) * weight;
            }
        }
    }
}

/* `taps` is 0 for any geometry. */
TEMPLATE void convolve(const stretch *job, int taps, int stride) {
    const simd_depthwise line = *job->line;
    const simd_destination to = job->to;
    const ending end = job->end;
    const int64_t outputs = job->outputs;
    const ptrdiff_t channels = line.channels;
    const uint32_t inside =
        taps ? inside_bits(job->first_input, 1, (PIXELS - 1) * stride + taps, line.input_width) : 0;
    for (int64_t next = 0; next < channels; next += lanes) {
        const int64_t channel = smaller(next, channels - lanes); /* the last overlaps another */
        vector sum[PIXELS];
        UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
            sum[pixel] = to.bias ? load(to.bias + channel) : splat(0);
        }
        for (int64_t row = 0; row < line.rows; row++) {
            const float *input = line.input + row * line.row_pitch + channel;
            const float *weights = line.weights + row * line.taps * channels + channel;
            if (taps) {
                add_fixed_row(sum, input, job->first_input * channels, weights, channels, inside,
                              taps, stride);
            } else {
                add_any_row(sum, input, weights, &line, job->first_input);
            }
        }
        UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
            if (pixel < outputs) {
                const ptrdiff_t at = pixel * channels + channel;
                vector value = to.addend ? sum[pixel] + load(to.addend + at) : sum[pixel];
                value = end.clamps ? clamp(value, end.low, end.high) : value;
                if (to.addend && channel < next) { /* what it overlaps may be added to already */
                    value = choose(first_lanes(next - channel), load(to.out + at), value);
                }
                store(to.out + at, value);
            }
        }
    }
}

#define GEOMETRIES(X) X(0, 0) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

#define DEFINE(taps, stride)                                                                       \
    static void convolve_##taps##_by_##stride(const stretch *job) {                                \
        convolve(job, taps, stride);                                                               \
    }
GEOMETRIES(DEFINE)

#define LIST(taps, stride) {taps, stride, convolve_##taps##_by_##stride},
static const struct {
    int64_t taps;
    int64_t stride;
    void (*convolve)(const stretch *job);
} geometries[] = {GEOMETRIES(LIST)};

void IN_SET(depthwise)(const simd_depthwise *line, const simd_destination *to) {
    size_t which = line->dilation == 1 ? sizeof geometries / sizeof geometries[0] - 1 : 0;
    while (which > 0 &&
           (geometries[which].taps != line->taps || geometries[which].stride != line->stride)) {
        which--;
    }
    stretch job = {.line = line, .end = ending_of(to->activation)};
    for (int64_t first = 0; first < line->outputs; first += PIXELS) {
        job.first_input = line->first_input + first * line->stride;
        job.outputs = smaller(PIXELS, line->outputs - first);
        job.to = simd_destination_at(to, first, 0);
        geometries[which].convolve(&job);
        end_afterwards(&job.end, job.to.out, to->pitch, job.outputs, line->channels);
    }
}
