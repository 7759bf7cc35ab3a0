/* Loops in which each output follows from the inputs at the same place. */
#include "plugins/simd/vector/functions.h"
#include "plugins/simd/vector/set.h"

TEMPLATE vector activate(ebb_activation_kind kind, vector x, float alpha, float beta) {
    switch (kind) {
    case EBB_ACTIVATION_RELU:
        return at_least(splat(0), x);
    case EBB_ACTIVATION_SIGMOID:
        return vector_sigmoid(x);
    case EBB_ACTIVATION_TANH:
        return vector_tanh(x);
    case EBB_ACTIVATION_HARD_SWISH:
        return vector_hard_swish(x);
    case EBB_ACTIVATION_GELU:
        return vector_gelu(x);
    case EBB_ACTIVATION_GELU_TANH:
        return vector_gelu_tanh(x);
    case EBB_ACTIVATION_LEAKY_RELU:
        return vector_leaky(x, splat(alpha));
    case EBB_ACTIVATION_SWISH:
        return x * vector_sigmoid(x * alpha);
    case EBB_ACTIVATION_HARD_SIGMOID:
        return clamp(x * alpha + beta, 0, 1);
    case EBB_ACTIVATION_CLIP:
        return clamp(x, alpha, beta);
    default:
        return x;
    }
}

typedef struct finishing {
    const float *sums;
    ptrdiff_t pitch;
    int64_t rows;
    int64_t width;
    simd_destination to;
    ebb_activation activation;
} finishing;

/* `vectors` of them, of `count` floats each. All are loaded before any is stored, so that the steps
 * of a long formula can overlap. */
TEMPLATE void finish_vectors(ebb_activation_kind kind, const finishing *job, int64_t row,
                             int64_t column, int vectors, int64_t count) {
    const ptrdiff_t place = row * job->to.pitch + column;
    const ebb_activation *how = &job->activation;
    vector x[PANEL_VECTORS];
    UNROLLED for (int j = 0; j < vectors; j++) {
        x[j] = load_up_to(job->sums + row * job->pitch + column + j * lanes, count);
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        x[j] += job->to.bias ? load_up_to(job->to.bias + column + j * lanes, count) : splat(-0.0F);
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        x[j] +=
            job->to.addend ? load_up_to(job->to.addend + place + j * lanes, count) : splat(-0.0F);
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        x[j] = activate(kind, x[j], how->alpha, how->beta) * how->scale + how->shift;
    }
    UNROLLED for (int j = 0; j < vectors; j++) {
        store_up_to(job->to.out + place + j * lanes, x[j], count);
    }
}

/* It takes a copy of the job, which no store can then change. */
TEMPLATE void finish_rows(ebb_activation_kind kind, finishing job) {
    for (int64_t i = 0; i < job.rows; i++) {
        int64_t column = 0;
        for (; column + PANEL_VECTORS * lanes <= job.width; column += PANEL_VECTORS * lanes) {
            finish_vectors(kind, &job, i, column, PANEL_VECTORS, lanes);
        }
        for (; column < job.width; column += lanes) {
            finish_vectors(kind, &job, i, column, 1, job.width - column);
        }
    }
}

#define KINDS(X)                                                                                   \
    X(NONE)                                                                                        \
    X(RELU)                                                                                        \
    X(SIGMOID)                                                                                     \
    X(TANH) X(HARD_SWISH) X(GELU) X(GELU_TANH) X(LEAKY_RELU) X(SWISH) X(HARD_SIGMOID) X(CLIP)

#define DEFINE(kind)                                                                               \
    static void finish_##kind(const finishing *job) {                                              \
        finish_rows(EBB_ACTIVATION_##kind, *job);                                                  \
    }
KINDS(DEFINE)

#define LIST(kind) [EBB_ACTIVATION_##kind] = finish_##kind,
static void (*const by_kind[EBB_ACTIVATION_UNKNOWN])(const finishing *job) = {KINDS(LIST)};

void IN_SET(finish)(const float *sums, ptrdiff_t pitch, int64_t rows, int64_t width,
                    const simd_destination *to) {
    finishing job = {sums, pitch, rows, width, *to, EBB_NO_ACTIVATION};
    if (to->activation) {
        job.activation = *to->activation;
    }
    /* Dense rows are one long row, or else whole vectors if the bias can be repeated to fill one.
     */
    float biases[LANES];
    if (pitch == width && to->pitch == width && !to->bias) {
        job.width *= rows;
        job.rows = 1;
    } else if (pitch == width && to->pitch == width && width < lanes &&
               (width & (width - 1)) == 0) {
        for (int64_t i = 0; i < lanes; i++) {
            biases[i] = to->bias[i & (width - 1)];
        }
        job = (finishing){sums,
                          lanes,
                          rows * width / lanes,
                          lanes,
                          {to->out, lanes, biases, to->addend, NULL},
                          job.activation};
        by_kind[job.activation.kind](&job);
        job.sums += job.rows * lanes;
        job.to = simd_destination_at(&job.to, job.rows, 0);
        job.width = rows * width % lanes;
        job.rows = 1;
    }
    by_kind[job.activation.kind](&job);
}

TEMPLATE vector operate(simd_operator how, vector a, vector b) {
    switch (how) {
    case SIMD_ADD:
        return a + b;
    case SIMD_SUBTRACT:
        return a - b;
    case SIMD_MULTIPLY:
        return a * b;
    case SIMD_DIVIDE:
        return a / b;
    default:
        return vector_leaky(a, b);
    }
}

/* A run as something to load from: one that repeats is a vector that never advances. */
typedef struct stream {
    const float *at;
    ptrdiff_t step;
} stream;

TEMPLATE stream stream_of(simd_run run, float *spare) {
    if (run.repeats) {
        store(spare, splat(*run.data));
        return (stream){spare, 0};
    }
    return (stream){run.data, lanes};
}

TEMPLATE vector next(stream *from) {
    vector value = load(from->at);
    from->at += from->step;
    return value;
}

TEMPLATE void combine_as(simd_operator how, stream a, stream b, int64_t count, float *out) {
    for (; count >= lanes; count -= lanes, out += lanes) {
        store(out, operate(how, next(&a), next(&b)));
    }
    if (count > 0) {
        store_part(out, operate(how, load_part(a.at, count), load_part(b.at, count)), count);
    }
}

void IN_SET(combine)(simd_operator how, simd_run left, simd_run right, int64_t count, float *out) {
    float spare[2][LANES];
    const stream a = stream_of(left, spare[0]);
    const stream b = stream_of(right, spare[1]);
    UNROLLED for (simd_operator each = SIMD_ADD; each <= SIMD_PRELU; each++) {
        if (each == how) {
            combine_as(each, a, b, count, out);
        }
    }
}

void IN_SET(blend)(const float *in, float weight, bool adds, int64_t count, float *out) {
    for (int64_t i = 0; i < count; i += lanes) {
        vector value = load_up_to(in + i, count - i) * weight;
        store_up_to(out + i, adds ? value + load_up_to(out + i, count - i) : value, count - i);
    }
}

void IN_SET(normalize)(const float *in, double mean, float factor, simd_run scale, simd_run bias,
                       int64_t count, float *out) {
    float spare[2][LANES];
    stream scales = stream_of(scale, spare[0]);
    stream biases = stream_of(bias, spare[1]);
    const float near = (float)mean;
    const float rest = (float)(mean - near);
    for (; count >= lanes; count -= lanes, in += lanes, out += lanes) {
        store(out, (load(in) - near - rest) * factor * next(&scales) + next(&biases));
    }
    if (count > 0) {
        vector value = (load_part(in, count) - near - rest) * factor;
        store_part(out, value * load_part(scales.at, count) + load_part(biases.at, count), count);
    }
}
