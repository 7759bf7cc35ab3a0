/* A depthwise convolution along one line: a few neighbouring outputs of one vector of channels at
 * a time, so that each input is loaded once for all the taps that meet it. */
#include "plugins/simd/vector/ending.h"

enum { PIXELS = 8, FETCHES = 3, MOST_FIXED_TAPS = 7 };

typedef struct stretch {
    const simd_depthwise *line;
    int64_t first_input;
    int64_t outputs;
    simd_destination to;
    ending end;
    fetcher ahead[SIMD_AHEAD_STREAMS];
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

/* The input is the first stream, and is the longer by the square of the stride. */
TEMPLATE int input_fetches(int64_t stride) {
    return stride == 2 ? 4 * FETCHES : FETCHES;
}

TEMPLATE void fetch_some(fetcher *ahead, int count) {
    fetcher input = ahead[0];
    fetcher output = ahead[1];
    UNROLLED for (int i = 0; i < count; i++) {
        fetch(&input);
    }
    UNROLLED for (int i = 0; i < FETCHES; i++) {
        fetch(&output);
    }
    ahead[0].at = input.at;
    ahead[1].at = output.at;
}

/* The first `done` lanes were stored by the vector before, maybe over their addend. */
TEMPLATE void end_stretch(const stretch *job, vector *sum, int64_t channel, int64_t done) {
    const ptrdiff_t pitch = job->to.pitch;
    const int64_t outputs = job->outputs;
    float *out = job->to.out + channel;
    const float *addend = job->to.addend;
    UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
        if (addend && pixel < outputs) {
            sum[pixel] += load(addend + channel + pixel * pitch);
        }
    }
    end_in_registers(&job->end, sum, PIXELS);
    const bool keeps = addend && done > 0;
    UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
        if (pixel < outputs) {
            float *at = out + pixel * pitch;
            store(at, keeps ? choose(first_lanes(done), load(at), sum[pixel]) : sum[pixel]);
        }
    }
}

/* `taps` is 0 for any geometry. */
TEMPLATE void convolve(stretch *job, int taps, int stride) {
    const simd_depthwise line = *job->line;
    const float *bias = job->to.bias;
    const ptrdiff_t channels = line.channels;
    const uint32_t inside =
        taps ? inside_bits(job->first_input, 1, (PIXELS - 1) * stride + taps, line.input_width) : 0;
    for (int64_t next = 0; next < channels; next += lanes) {
        const int64_t channel = smaller(next, channels - lanes); /* the last overlaps another */
        vector sum[PIXELS];
        UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++) {
            sum[pixel] = bias ? load(bias + channel) : splat(0);
        }
        for (int64_t row = 0; row < line.rows; row++) {
            const float *input = line.input + row * line.row_pitch + channel;
            const float *weights = line.weights + row * line.taps * channels + channel;
            fetch_some(job->ahead, input_fetches(stride));
            if (taps) {
                add_fixed_row(sum, input, job->first_input * channels, weights, channels, inside,
                              taps, stride);
            } else {
                add_any_row(sum, input, weights, &line, job->first_input);
            }
        }
        end_stretch(job, sum, channel, next - channel);
    }
}

#define GEOMETRIES(X) X(0, 0) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

#define DEFINE(taps, stride)                                                                       \
    static void convolve_##taps##_by_##stride(stretch *job) {                                      \
        convolve(job, taps, stride);                                                               \
    }
GEOMETRIES(DEFINE)

#define LIST(taps, stride) {taps, stride, convolve_##taps##_by_##stride},
static const struct {
    int64_t taps;
    int64_t stride;
    void (*convolve)(stretch *job);
} geometries[] = {GEOMETRIES(LIST)};

void IN_SET(depthwise)(const simd_depthwise *line, const simd_destination *to) {
    size_t which = line->dilation == 1 ? sizeof geometries / sizeof geometries[0] - 1 : 0;
    while (which > 0 &&
           (geometries[which].taps != line->taps || geometries[which].stride != line->stride)) {
        which--;
    }
    stretch job = {.line = line, .end = ending_of(to->activation)};
    const int64_t steps =
        (line->outputs + PIXELS - 1) / PIXELS * ((line->channels + lanes - 1) / lanes) * line->rows;
    job.ahead[0] =
        fetcher_of(line->ahead[0], steps * input_fetches(geometries[which].stride), &job);
    job.ahead[1] = fetcher_of(line->ahead[1], steps * FETCHES, &job);
    for (int64_t first = 0; first < line->outputs; first += PIXELS) {
        job.first_input = line->first_input + first * line->stride;
        job.outputs = smaller(PIXELS, line->outputs - first);
        job.to = simd_destination_at(to, first, 0);
        geometries[which].convolve(&job);
        end_afterwards(&job.end, job.to.out, to->pitch, job.outputs, line->channels);
    }
}
