/* A depthwise convolution along one line: several neighbouring outputs of one vector of channels at
 * a time, so that each input is loaded once for all the taps that meet it. */
#include "plugins/simd/vector/ending.h"

enum { FEW_PIXELS = 8, MOST_PIXELS = 16, MOST_FIXED_TAPS = 7 };

typedef struct stretch {
    const simd_depthwise *line;
    int64_t first_input;
    int64_t outputs;
    simd_destination to;
    ending end;
    fetcher ahead[SIMD_AHEAD_STREAMS];
} stretch;

/* What a template is made for. With no `taps`, it suits any geometry. */
typedef struct shape {
    int taps;
    int stride;
    int pixels;
} shape;

/* Bit i: input `first` + i * `step` is inside the line, for i below `count`. */
static inline uint32_t inside_bits(int64_t first, int64_t step, int count, int64_t width) {
    if (first >= 0 && first + (count - 1) * step < width) {
        return UINT32_MAX;
    }
    uint32_t bits = 0;
    for (int i = 0; i < count; i++, first += step) {
        bits |= (uint32_t)(first >= 0 && first < width) << i;
    }
    return bits;
}

TEMPLATE int span_of(shape of) {
    return (of.pixels - 1) * of.stride + of.taps;
}

/* `at` is the address that the first input would have, if there were no padding. */
TEMPLATE void add_fixed_row(shape of, vector *sum, uintptr_t at, const float *weights,
                            ptrdiff_t channels, uint32_t inside) {
    vector weight[MOST_FIXED_TAPS];
    UNROLLED for (int tap = 0; tap < of.taps; tap++) {
        weight[tap] = load(weights + tap * channels);
    }
    OPAQUE(inside);
    UNROLLED for (int i = 0; i < span_of(of); i++, at += channels * sizeof(float)) {
        OPAQUE(at);
        if (__builtin_expect((inside & 1U << i) != 0, 1)) {
            vector value = load((const float *)at); // NOLINT(performance-no-int-to-ptr)
            UNROLLED for (int tap = 0; tap < of.taps; tap++) {
                const int pixel = (i - tap) / of.stride;
                if (i >= tap && (i - tap) % of.stride == 0 && pixel < of.pixels) {
                    sum[pixel] += value * weight[tap];
                }
            }
        }
    }
}

TEMPLATE void add_any_row(shape of, vector *sum, const float *input, const float *weights,
                          const simd_depthwise *line, int64_t first) {
    for (int64_t tap = 0; tap < line->taps; tap++, first += line->dilation) {
        uint32_t inside = inside_bits(first, line->stride, of.pixels, line->input_width);
        vector weight = load(weights + tap * line->channels);
        UNROLLED for (int pixel = 0; pixel < of.pixels; pixel++) {
            if (inside >> pixel & 1) {
                sum[pixel] +=
                    load(input + (first + pixel * line->stride) * line->channels) * weight;
            }
        }
    }
}

/* For each row: about enough for every cache line, in a square kernel. */
TEMPLATE int output_fetches(shape of) {
    return 1 + of.pixels * LANES / SIMD_MOST_LANES / (of.taps ? of.taps : 3);
}

TEMPLATE int input_fetches(shape of) {
    return output_fetches(of) * of.stride * of.stride;
}

TEMPLATE void fetch_some(fetcher *ahead, int count) {
    fetcher next = *ahead;
    UNROLLED for (int i = 0; i < count; i++) {
        fetch(&next);
    }
    ahead->at = next.at;
}

/* The first `done` lanes were stored by the vector before, maybe over their addend. */
TEMPLATE void end_stretch(shape of, const stretch *job, vector *sum, int64_t channel,
                          int64_t done) {
    OPAQUE(job);
    const ptrdiff_t pitch = job->to.pitch;
    const int64_t outputs = job->outputs;
    float *out = job->to.out + channel;
    const bool adds = job->to.addend != NULL;
    if (adds) {
        UNROLLED for (int pixel = 0; pixel < of.pixels; pixel++) {
            sum[pixel] += load(job->to.addend + channel + smaller(pixel, outputs - 1) * pitch);
        }
    }
    end_in_registers(&job->end, sum, of.pixels);
    if (adds && done > 0) {
        UNROLLED for (int pixel = 0; pixel < of.pixels; pixel++) {
            sum[pixel] = choose(first_lanes(done), load(out + smaller(pixel, outputs - 1) * pitch),
                                sum[pixel]);
        }
    }
    UNROLLED for (int pixel = 0; pixel < of.pixels; pixel++) {
        if (pixel < outputs) {
            store(out + pixel * pitch, sum[pixel]);
        }
    }
}

TEMPLATE void convolve(shape of, stretch *job) {
    const simd_depthwise *line = job->line;
    const ptrdiff_t channels = line->channels;
    const uint32_t inside =
        of.taps ? inside_bits(job->first_input, 1, span_of(of), line->input_width) : 0;
    for (int64_t next = 0; next < channels; next += lanes) {
        const int64_t channel = smaller(next, channels - lanes); /* the last overlaps another */
        const vector start = job->to.bias ? load(job->to.bias + channel) : splat(0);
        vector sum[MOST_PIXELS];
        UNROLLED for (int pixel = 0; pixel < of.pixels; pixel++) {
            sum[pixel] = start;
        }
        for (int64_t row = 0; row < line->rows; row++) {
            const float *input = line->input + row * line->row_pitch + channel;
            const float *weights = line->weights + row * line->taps * channels + channel;
            fetch_some(&job->ahead[0], input_fetches(of));
            fetch_some(&job->ahead[1], output_fetches(of));
            if (of.taps) {
                add_fixed_row(of, sum,
                              (uintptr_t)input + job->first_input * channels * sizeof(float),
                              weights, channels, inside);
            } else {
                add_any_row(of, sum, input, weights, line, job->first_input);
            }
        }
        end_stretch(of, job, sum, channel, next - channel);
    }
}

/* The last that suits a line is used for it. */
#define NARROW_SHAPES(X) X(0, 1, 8) X(3, 1, 8) X(3, 2, 8) X(5, 1, 8) X(5, 2, 8) X(7, 1, 8)
#if REGISTERS == 32
#define SHAPES(X) NARROW_SHAPES(X) X(3, 1, 16) X(5, 1, 16)
#else
#define SHAPES(X) NARROW_SHAPES(X)
#endif

#define DEFINE(taps, stride, pixels)                                                               \
    static void convolve_##taps##_##stride##_##pixels(stretch *job) {                              \
        convolve((shape){taps, stride, pixels}, job);                                              \
    }
SHAPES(DEFINE)

typedef struct variant {
    shape shape;
    void (*convolve)(stretch *job);
} variant;

#define LIST(taps, stride, pixels) {{taps, stride, pixels}, convolve_##taps##_##stride##_##pixels},
static const variant variants[] = {SHAPES(LIST)};

static bool suits(shape of, const simd_depthwise *line) {
    return of.taps == line->taps && of.stride == line->stride && line->dilation == 1 &&
           (of.pixels == FEW_PIXELS || line->outputs > FEW_PIXELS);
}

void IN_SET(depthwise)(const simd_depthwise *line, const simd_destination *to) {
    const variant *best = &variants[sizeof variants / sizeof variants[0] - 1];
    while (best > variants && !suits(best->shape, line)) {
        best--;
    }
    const int pixels = best->shape.pixels;
    const int64_t steps =
        (line->outputs + pixels - 1) / pixels * ((line->channels + lanes - 1) / lanes) * line->rows;
    stretch job = {.line = line, .end = ending_of(to->activation)};
    job.ahead[0] = fetcher_of(line->ahead[0], steps * input_fetches(best->shape), &job);
    job.ahead[1] = fetcher_of(line->ahead[1], steps * output_fetches(best->shape), &job);
    for (int64_t first = 0; first < line->outputs; first += pixels) {
        job.first_input = line->first_input + first * line->stride;
        job.outputs = smaller(pixels, line->outputs - first);
        job.to = simd_destination_at(to, first, 0);
        best->convolve(&job);
        end_afterwards(&job.end, job.to.out, to->pitch, job.outputs, line->channels);
    }
}
