/* The three transforms of Winograd's minimal filtering, derived from its interpolation points.
 *
 * F(4, taps) evaluates polynomials at taps + 3 points: pairs +p and -p, then 0 if the count is
 * even, then infinity. With M the product of (x - point) over the finite points,
 *     a weight becomes  g(point) / M'(point),
 *     an input becomes  the dot product of the inputs with the coefficients of M / (x - point),
 *     output i is       the sum of point^i * product.
 * Everything but the vectors is a constant, which the compiler folds. */
#include "plugins/simd/vector/set.h"

enum { OUTPUTS = SIMD_WINOGRAD_OUTPUTS, MOST_POINTS = SIMD_WINOGRAD_MOST_TAPS + OUTPUTS - 1 };
enum { MOST_PAIRS = 3, MOST_Y_POINTS = 6 };
typedef enum part { INPUTS, WEIGHTS, PRODUCTS } part;

TEMPLATE int points_of(int taps) {
    return taps == 1 ? 1 : taps + OUTPUTS - 1;
}

TEMPLATE int pairs_of(int taps) {
    return (points_of(taps) - 1) / 2;
}

TEMPLATE bool has_zero(int taps) {
    return points_of(taps) % 2 == 0;
}

/* Points that are each other's inverses lose the least precision. */
TEMPLATE double point(int taps, int pair) {
    if (taps == 3) {
        return pair == 0 ? 0.70710678118654752 : 1.41421356237309505;
    }
    return pair == 0 ? 0.5 : pair;
}

TEMPLATE double square(double x) {
    return x * x;
}

TEMPLATE double power_of(double x, int exponent) {
    return (exponent & 1 ? x : 1) * (exponent & 2 ? x * x : 1) * (exponent & 4 ? square(x * x) : 1);
}

/* The coefficient of t^degree in the product of (t - p^2), over every pair but `left_out`. */
TEMPLATE float coefficient(int taps, int left_out, int degree) {
    double terms[MOST_PAIRS + 1] = {1};
    UNROLLED for (int pair = 0; pair < MOST_PAIRS; pair++) {
        UNROLLED for (int i = MOST_PAIRS; i >= 0; i--) {
            if (pair < pairs_of(taps) && pair != left_out) {
                terms[i] = (i > 0 ? terms[i - 1] : 0) - square(point(taps, pair)) * terms[i];
            }
        }
    }
    return (float)terms[degree];
}

/* That product applied to every other one of `in`. Its highest coefficient is 1. */
TEMPLATE vector apply_product(int taps, int left_out, const vector *in) {
    const ptrdiff_t degree = pairs_of(taps) - (left_out >= 0);
    vector sum = in[2 * degree];
    UNROLLED for (ptrdiff_t i = 0; i < degree; i++) {
        sum += coefficient(taps, left_out, (int)i) * in[2 * i];
    }
    return sum;
}

TEMPLATE void transform_inputs(int taps, const vector *in, vector *out) {
    const vector *shifted = in + has_zero(taps);
    UNROLLED for (int pair = 0; pair < pairs_of(taps); pair++) {
        const float p = (float)point(taps, pair);
        vector even = apply_product(taps, pair, shifted);
        vector odd = apply_product(taps, pair, shifted + 1);
        *out++ = odd + p * even;
        *out++ = odd - p * even;
    }
    if (has_zero(taps)) {
        *out++ = apply_product(taps, -1, in);
    }
    *out = apply_product(taps, -1, shifted);
}

TEMPLATE void transform_weights(int taps, const vector *in, vector *out) {
    UNROLLED for (int pair = 0; pair < pairs_of(taps); pair++) {
        const double p = point(taps, pair);
        double slope = has_zero(taps) ? 2 * p * p : 2 * p;
        UNROLLED for (int other = 0; other < pairs_of(taps); other++) {
            slope *= other == pair ? 1 : square(p) - square(point(taps, other));
        }
        vector halves[2] = {(float)(1 / slope) * in[0], (float)(p / slope) * in[1]};
        UNROLLED for (int i = 2; i < taps; i++) {
            halves[i % 2] += (float)(power_of(p, i) / slope) * in[i];
        }
        *out++ = halves[0] + halves[1];
        *out++ = has_zero(taps) ? halves[0] - halves[1] : halves[1] - halves[0];
    }
    if (has_zero(taps)) {
        *out++ = 1 / coefficient(taps, -1, 0) * in[0];
    }
    *out = in[taps - 1];
}

TEMPLATE void transform_products(int taps, const vector *in, vector *out) {
    UNROLLED for (int pair = 0; pair < pairs_of(taps); pair++, in += 2) {
        const vector halves[2] = {in[0] + in[1], in[0] - in[1]};
        UNROLLED for (int i = 0; i < OUTPUTS; i++) {
            vector term = (float)power_of(point(taps, pair), i) * halves[i % 2];
            out[i] = pair == 0 ? term : out[i] + term;
        }
    }
    if (has_zero(taps)) {
        out[0] += *in++;
    }
    out[OUTPUTS - 1] += *in;
}

TEMPLATE int count_before(part which, int taps) {
    return which == WEIGHTS ? taps : points_of(taps);
}

TEMPLATE int count_after(part which, int taps) {
    return which == PRODUCTS && taps > 1 ? OUTPUTS : points_of(taps);
}

TEMPLATE void transform_axis(part which, int taps, const vector *in, vector *out) {
    if (taps == 1) {
        *out = *in;
    } else if (which == INPUTS) {
        transform_inputs(taps, in, out);
    } else if (which == WEIGHTS) {
        transform_weights(taps, in, out);
    } else {
        transform_products(taps, in, out);
    }
}

TEMPLATE void transform_grid(part which, int y_taps, int x_taps, const simd_transform *job,
                             const float *from, float *to) {
    vector halfway[MOST_POINTS][MOST_Y_POINTS];
    vector in[MOST_POINTS];
    vector out[MOST_POINTS];
    UNROLLED for (int x = 0; x < count_before(which, x_taps); x++, from += job->from.x_pitch) {
        UNROLLED for (int y = 0; y < count_before(which, y_taps); y++) {
            const bool is_absent = which == WEIGHTS && y_taps == 1 && x >= job->x_given;
            in[y] = is_absent ? splat(0) : load(from + y * job->from.y_pitch);
        }
        transform_axis(which, y_taps, in, halfway[x]);
    }
    UNROLLED for (int y = 0; y < count_after(which, y_taps); y++, to += job->to.y_pitch) {
        UNROLLED for (int x = 0; x < count_before(which, x_taps); x++) {
            in[x] = halfway[x][y];
        }
        transform_axis(which, x_taps, in, out);
        UNROLLED for (int x = 0; x < count_after(which, x_taps); x++) {
            store(to + x * job->to.x_pitch, out[x]);
        }
    }
}

TEMPLATE void transform_items(part which, int y_taps, int x_taps, simd_transform job) {
    for (int64_t item = 0; item < job.items; item++) {
        const float *from = job.from.data + item * job.from.item_pitch;
        float *to = job.to.data + item * job.to.item_pitch;
        for (int64_t channel = 0; channel < job.channels; channel += lanes) {
            transform_grid(which, y_taps, x_taps, &job, from + channel, to + channel);
        }
    }
}

TEMPLATE void transform(part which, const simd_transform *job) {
    if (job->y_taps == 3) {
        transform_items(which, 3, 3, *job);
    } else if (job->x_taps == 3) {
        transform_items(which, 1, 3, *job);
    } else if (job->x_taps == 4) {
        transform_items(which, 1, 4, *job);
    } else {
        transform_items(which, 1, 5, *job);
    }
}

void IN_SET(transform_inputs)(const simd_transform *job) {
    transform(INPUTS, job);
}

void IN_SET(transform_weights)(const simd_transform *job) {
    transform(WEIGHTS, job);
}

void IN_SET(transform_products)(const simd_transform *job) {
    transform(PRODUCTS, job);
}
