#include "plugins/ref/sampler.h"

static void add_pixel(double *sums, ref_span channels, int64_t count, double weight) {
    if (channels.dtype == EBB_FLOAT32) {
        const float *values = channels.data;
        for (int64_t i = 0; i < count; i++) {
            sums[i] += weight * values[i * channels.stride];
        }
        return;
    }
    double values[REF_BLOCK];
    ref_load_reals(values, channels, count);
    for (int64_t i = 0; i < count; i++) {
        sums[i] += weight * values[i];
    }
}

void ref_sample(double *sums, ref_span channels, int64_t count, const ref_neighbours *axes,
                int32_t rank, double weight) {
    for (int32_t i = 0; i < axes->count; i++) {
        ref_span moved = ref_shift(channels, axes->offsets[i]);
        if (rank > 1) {
            ref_sample(sums, moved, count, axes + 1, rank - 1, weight * axes->weights[i]);
        } else {
            add_pixel(sums, moved, count, weight * axes->weights[i]);
        }
    }
}
