/* Turns a tile's sums into the steps of a quantised result. The arithmetic is that of the reference
 * backend, operation for operation, since a last bit can decide a whole step. */
#include "plugins/onednn/integer_tile.h"
#include "plugins/onednn/vectors.h"

typedef struct scaling {
    double biases[ONEDNN_MOST_TILE_COLUMNS]; /* a sum and its bias may pass 32 bits */
    float multipliers[ONEDNN_MOST_TILE_COLUMNS];
    int32_t zero_point; /* of the result made unsigned */
    uint8_t signing;
} scaling;

static float scale_of(const onednn_quantized *tensor, int64_t channel) {
    const float *scales = tensor->scale->data;
    return scales[ebb_operand_elements(tensor->scale) > 1 ? channel : 0];
}

/* Rounds half to even by adding and taking off a number whose last bit is worth 1. It saturates,
 * and NaN becomes the lowest. */
ONEDNN_WIDE_VECTORS static void store_row(const scaling *how, const int32_t *sums, int64_t count,
                                          uint8_t *restrict steps) {
    const float shift = 0x1.8p23F;
    const float low = (float)-how->zero_point;
    const float high = (float)(UINT8_MAX - how->zero_point);
    float quotients[ONEDNN_MOST_TILE_COLUMNS];
    for (int64_t i = 0; i < count; i++) {
        float value = (float)(sums[i] + how->biases[i]) * how->multipliers[i];
        value = value > low ? value : low;
        quotients[i] = value < high ? value : high;
    }
    for (int64_t i = 0; i < count; i++) {
        int32_t rounded = (int32_t)((quotients[i] + shift) - shift);
        steps[i] = (uint8_t)((rounded + how->zero_point) ^ how->signing);
    }
}

void onednn_requantize(const onednn_tile *tile) {
    const onednn_integer_operands *operands = tile->operands;
    const int32_t *bias = operands->bias ? operands->bias->data : NULL;
    const int64_t channel = onednn_tile_channel(tile);
    const int64_t pitch = tile->layer->groups * tile->layer->columns;
    const float left_scale = scale_of(&operands->left, 0);
    const float result_scale = scale_of(&operands->result, 0);
    scaling how;
    how.zero_point = onednn_zero_point(&operands->result, 0);
    how.signing = onednn_unsigning(operands->result.values);
    for (int64_t i = 0; i < tile->columns; i++) {
        how.biases[i] = bias ? bias[channel + i] : 0;
        how.multipliers[i] = left_scale * scale_of(&operands->right, channel + i) / result_scale;
    }
    uint8_t *steps = (uint8_t *)operands->result.values->data + tile->first_row * pitch + channel;
    for (int64_t row = 0; row < tile->rows; row++) {
        store_row(&how, tile->sums + row * tile->sums_pitch, tile->columns, steps + row * pitch);
    }
}
