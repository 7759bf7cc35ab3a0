/* Between floats and the steps of an 8-bit tensor: an integer layer's result, and the
 * QuantizeLinear and DequantizeLinear nodes between such layers. The arithmetic is that of the
 * reference backend, operation for operation, since a last bit can decide a whole step. */
#include "plugins/onednn/integer_tile.h"
#include "plugins/onednn/kernel.h"
#include "plugins/onednn/vectors.h"

enum { BLOCK = ONEDNN_MOST_TILE_COLUMNS };

/* A tensor's parameters, with its bytes made unsigned by `signing`. */
typedef struct grid {
    float scale;
    int32_t zero_point;
    uint8_t signing;
} grid;

static float scale_of(const onednn_quantized *tensor, int64_t channel) {
    const float *scales = tensor->scale->data;
    return scales[ebb_operand_elements(tensor->scale) > 1 ? channel : 0];
}

static grid grid_of(const onednn_quantized *tensor) {
    return (grid){scale_of(tensor, 0), onednn_zero_point(tensor, 0),
                  onednn_unsigning(tensor->values)};
}

/* Saturates, with NaN as the lowest. Then it rounds half to even, by adding a number whose last bit
 * is worth 1: the sum's low byte is the result. */
static inline uint8_t to_step(grid to, float quotient) {
    const float low = (float)-to.zero_point;
    const float high = (float)(UINT8_MAX - to.zero_point);
    const float floored = quotient > low ? quotient : low;
    const float shifted = (floored < high ? floored : high) + 0x1.8p23F;
    uint32_t bits = 0;
    memcpy(&bits, &shifted, sizeof bits);
    return (uint8_t)((bits + to.zero_point) ^ to.signing);
}

/* ---- A layer's result ---- */

typedef struct scaling {
    grid result;
    double biases[BLOCK]; /* a sum with its bias may pass 32 bits, and is exact in a double */
    float multipliers[BLOCK];
} scaling;

ONEDNN_WIDE_VECTORS static void store_row(const scaling *how, const int32_t *sums, int64_t count,
                                          uint8_t *restrict steps) {
    const grid result = how->result;
    for (int64_t i = 0; i < count; i++) {
        steps[i] = to_step(result, (float)(sums[i] + how->biases[i]) * how->multipliers[i]);
    }
}

void onednn_requantize(const onednn_tile *tile) {
    const onednn_integer_operands *operands = tile->operands;
    const int32_t *bias = operands->bias ? operands->bias->data : NULL;
    const int64_t channel = onednn_tile_channel(tile);
    const int64_t pitch = tile->layer->groups * tile->layer->columns;
    const float left_scale = scale_of(&operands->left, 0);
    scaling how;
    how.result = grid_of(&operands->result);
    for (int64_t i = 0; i < tile->columns; i++) {
        how.biases[i] = bias ? bias[channel + i] : 0;
        how.multipliers[i] =
            left_scale * scale_of(&operands->right, channel + i) / how.result.scale;
    }
    uint8_t *steps = (uint8_t *)operands->result.values->data + tile->first_row * pitch + channel;
    for (int64_t row = 0; row < tile->rows; row++) {
        store_row(&how, tile->sums + row * tile->sums_pitch, tile->columns, steps + row * pitch);
    }
}

/* ---- Conversions with one scale ---- */

enum { SCALE = 1, ZERO_POINT = 2 };
enum { TASK_ELEMENTS = 1 << 16 };

ONEDNN_WIDE_VECTORS static void quantize(grid to, const float *values, int64_t count,
                                         uint8_t *restrict steps) {
    for (int64_t i = 0; i < count; i++) {
        steps[i] = to_step(to, values[i] / to.scale);
    }
}

ONEDNN_WIDE_VECTORS static void dequantize(grid from, const uint8_t *steps, int64_t count,
                                           float *restrict values) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = (float)((steps[i] ^ from.signing) - from.zero_point) * from.scale;
    }
}

static bool quantizes(const ebb_step *step) {
    return onednn_is_op(step, "QuantizeLinear");
}

static const ebb_operand *floats_of(const ebb_step *step) {
    return quantizes(step) ? step->inputs[0] : step->outputs[0];
}

static onednn_quantized bytes_of(const ebb_step *step) {
    return (onednn_quantized){quantizes(step) ? step->outputs[0] : step->inputs[0],
                              step->inputs[SCALE], step->inputs[ZERO_POINT]};
}

static int32_t accept(const ebb_step *step) {
    const onednn_quantized bytes = bytes_of(step);
    const ebb_dtype stored = bytes.values->dtype;
    const int64_t precision = ebb_op_int(step->op, "precision");
    return (stored == EBB_INT8 || stored == EBB_UINT8) && floats_of(step)->dtype == EBB_FLOAT32 &&
           bytes.scale->dtype == EBB_FLOAT32 && onednn_is_single(bytes.scale) &&
           (!bytes.zero_point || bytes.zero_point->dtype == stored) &&
           (precision == 0 || precision == EBB_FLOAT32);
}

static void convert(void *argument, int64_t index, uint32_t worker) {
    (void)worker;
    const ebb_step *step = argument;
    const onednn_quantized bytes = bytes_of(step);
    const int64_t first = index * TASK_ELEMENTS;
    const int64_t count = ebb_min(ebb_operand_elements(bytes.values) - first, TASK_ELEMENTS);
    float *values = (float *)floats_of(step)->data + first;
    uint8_t *steps = (uint8_t *)bytes.values->data + first;
    if (quantizes(step)) {
        quantize(grid_of(&bytes), values, count, steps);
    } else {
        dequantize(grid_of(&bytes), steps, count, values);
    }
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    (void)error;
    const int64_t tasks = ebb_divide_up(ebb_operand_elements(step->inputs[0]), TASK_ELEMENTS);
    step->host->parallel_for(step->host, tasks, convert, (void *)step);
    return EBB_OK;
}

ebb_kernel onednn_conversion_kernel(const char *op, uint32_t layouts) {
    return (ebb_kernel){.struct_size = sizeof(ebb_kernel),
                        .domain = "",
                        .op = op,
                        .layouts = layouts,
                        .accept = accept,
                        .run = run};
}
