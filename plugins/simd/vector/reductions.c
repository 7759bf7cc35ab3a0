/* Loops that gather many inputs into one number: pooling, moments and softmax. */
#include <float.h>

#include "plugins/simd/vector/functions.h"
#include "plugins/simd/vector/set.h"

/* Sums go on in float64 after this many floats, so that a long row loses no precision. */
enum { EXACT_ENOUGH = 64 * LANES, TOGETHER = 4 };

/* ---- Pooling ---- */

TEMPLATE vector pool_two(bool maximum, vector so_far, vector value) {
    return maximum ? choose(value == value, at_least(value, so_far), value) // NOLINT: finds NaN
                   : so_far + value;
}

/* `vectors` of the channels from `first` on, of which the last holds `last` floats. */
TEMPLATE void pool_channels(bool maximum, const simd_box *box, int64_t first, int vectors,
                            int64_t last, float factor, float *out) {
    vector pooled[TOGETHER];
    UNROLLED for (int j = 0; j < vectors; j++) {
        pooled[j] = splat(maximum ? -INFINITY : 0);
    }
    for (int64_t z = 0; z < box->sizes[0]; z++) {
        for (int64_t y = 0; y < box->sizes[1]; y++) {
            ptrdiff_t at = z * box->pitches[0] + y * box->pitches[1] + first;
            for (int64_t x = 0; x < box->sizes[2]; x++, at += box->pitches[2]) {
                UNROLLED for (int j = 0; j < vectors; j++) {
                    vector value = load_up_to(box->data + at + j * lanes, last);
                    pooled[j] = pool_two(maximum, pooled[j], value);
                }
            }
        }
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        store_up_to(out + first + j * lanes, maximum ? pooled[j] : pooled[j] * factor, last);
    }
}

TEMPLATE void pool(bool maximum, const simd_box *box, float factor, float *out) {
    int64_t first = 0;
    for (; first + TOGETHER * lanes <= box->channels; first += TOGETHER * lanes) {
        pool_channels(maximum, box, first, TOGETHER, lanes, factor, out);
    }
    for (; first < box->channels; first += lanes) {
        pool_channels(maximum, box, first, 1, box->channels - first, factor, out);
    }
}

void IN_SET(pool_maximum)(const simd_box *box, float *out) {
    pool(true, box, 1, out);
}

void IN_SET(pool_sum)(const simd_box *box, float factor, float *out) {
    pool(false, box, factor, out);
}

/* ---- Moments ---- */

/* The mean of the distances from `centre`, or of their squares. */
TEMPLATE double moment(const float *in, int64_t count, float centre, bool squared) {
    double total = 0;
    for (int64_t first = 0; first < count; first += EXACT_ENOUGH) {
        const int64_t end = smaller(first + EXACT_ENOUGH, count);
        vector sums[2] = {0};
        int64_t i = first;
        for (; i + 2 * lanes <= end; i += 2 * lanes) {
            UNROLLED for (int j = 0; j < 2; j++) {
                vector distance = load(in + i + j * lanes) - centre;
                sums[j] += squared ? distance * distance : distance;
            }
        }
        for (; i < end; i += lanes) {
            const int64_t left = smaller(end - i, lanes);
            vector distance =
                choose(first_lanes(left), load_up_to(in + i, left) - centre, splat(0));
            sums[0] += squared ? distance * distance : distance;
        }
        total += sum_of_lanes(sums[0] + sums[1]);
    }
    return total / (double)count;
}

float IN_SET(mean)(const float *in, int64_t count) {
    return (float)moment(in, count, 0, false);
}

simd_moments IN_SET(moments)(const float *in, int64_t count, bool centres) {
    /* Distances from one of the values are exact where the values are large and close. */
    const double mean = centres ? in[0] + moment(in, count, in[0], false) : 0;
    const double rest = mean - (float)mean;
    return (simd_moments){mean, (float)(moment(in, count, (float)mean, true) - rest * rest)};
}

/* ---- Softmax ---- */

/* Lanes past the end are -infinity, which counts for nothing. */
TEMPLATE vector load_scores(const float *in, int64_t left) {
    return left >= lanes ? load(in)
                         : choose(first_lanes(left), load_part(in, left), splat(-INFINITY));
}

void IN_SET(softmax)(const float *in, int64_t count, bool is_log, float *out) {
    vector peaks = splat(-INFINITY);
    for (int64_t i = 0; i < count; i += lanes) {
        peaks = at_least(load_scores(in + i, count - i), peaks);
    }
    const float peak = largest_lane(peaks);
    double total = 0;
    for (int64_t first = 0; first < count; first += EXACT_ENOUGH) {
        const int64_t end = smaller(first + EXACT_ENOUGH, count);
        vector sums = {0};
        for (int64_t i = first; i < end; i += lanes) {
            vector power = vector_decay(load_scores(in + i, end - i) - peak);
            sums += power;
            if (!is_log) {
                store_up_to(out + i, power, end - i);
            }
        }
        total += sum_of_lanes(sums);
    }
    if (is_log) {
        const float one = 1;
        const float shift = (float)-log(total);
        IN_SET(normalize)
        (in, peak, 1, (simd_run){&one, true}, (simd_run){&shift, true}, count, out);
    } else {
        IN_SET(blend)(out, (float)(1 / total), false, count, out);
    }
}

TEMPLATE void soften_columns(const simd_running_softmax *state, int64_t first, int vectors,
                             float *scores, const float *terms, int64_t rows) {
    const ptrdiff_t width = state->width;
    float *peaks = state->peaks + first;
    float *totals = state->totals + first;
    vector peak[TOGETHER];
    vector total[TOGETHER];
    UNROLLED for (int j = 0; j < vectors; j++) {
        /* Finite, so that a column of nothing but -infinity gives powers of 0. */
        peak[j] = at_least(load(peaks + j * lanes), splat(-FLT_MAX));
    }
    for (int64_t i = 0; i < rows; i++) {
        const float term = terms ? terms[i] : 0;
        UNROLLED for (int j = 0; j < vectors; j++) {
            peak[j] = at_least(load(scores + i * width + j * lanes) + term, peak[j]);
        }
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        const vector kept = vector_decay(load(peaks + j * lanes) - peak[j]);
        float *sums = state->sums + first + j * lanes;
        for (int64_t i = state->sum_rows; i > 0; i--, sums += width) {
            store(sums, load(sums) * kept);
        }
        total[j] = load(totals + j * lanes) * kept;
        store(peaks + j * lanes, peak[j]);
    }
    for (int64_t i = 0; i < rows; i++, scores += width) {
        const float term = terms ? terms[i] : 0;
        vector powers[TOGETHER];
        UNROLLED for (int j = 0; j < vectors; j++) {
            powers[j] = vector_decay(load(scores + j * lanes) + term - peak[j]);
        }
        UNROLLED for (int j = 0; j < vectors; j++) {
            store(scores + j * lanes, powers[j]);
            total[j] += powers[j];
        }
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        store(totals + j * lanes, total[j]);
    }
}

void IN_SET(soften)(const simd_running_softmax *state, float *scores, const float *terms,
                    int64_t rows) {
    int64_t first = 0;
    for (; first + PANEL_VECTORS * lanes <= state->width; first += PANEL_VECTORS * lanes) {
        soften_columns(state, first, PANEL_VECTORS, scores + first, terms, rows);
    }
    for (; first < state->width; first += lanes) {
        soften_columns(state, first, 1, scores + first, terms, rows);
    }
}
