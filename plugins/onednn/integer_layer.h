/* MatMulInteger, QLinearMatMul, ConvInteger and QLinearConv with constant weights, restated as one
 * product for each group: rows of unsigned bytes times a matrix of signed ones. A convolution's
 * row is what one window covers, by tap and then by channel. */
#ifndef EBB_PLUGINS_ONEDNN_INTEGER_LAYER_H
#define EBB_PLUGINS_ONEDNN_INTEGER_LAYER_H

#include <stdbool.h>

#include "ebb/plugin.h"

/* Bytes that stand for (value - zero point) * scale. Either parameter may be NULL. */
typedef struct onednn_quantized {
    const ebb_operand *values;
    const ebb_operand *scale;
    const ebb_operand *zero_point;
} onednn_quantized;

typedef struct onednn_integer_operands {
    onednn_quantized left;
    onednn_quantized right;
    onednn_quantized result; /* int32 if it has no scale */
    const ebb_operand *bias;
} onednn_integer_operands;

typedef struct onednn_integer_layer {
    int64_t groups;
    int64_t taps;
    int64_t depth;   /* the terms of one sum */
    int64_t columns; /* of one group */
    /* Then there is one group, each column reads a channel of its own, and `depth` is `taps`. */
    bool depthwise;
    bool may_saturate;    /* in oneDNN's product on this processor */
    int8_t *weights;      /* groups x depth x columns */
    int32_t *column_sums; /* groups x columns */
} onednn_integer_layer;

/* Flipping the top bit of a byte moves it to the other type's range, and its zero point with it. */
enum { ONEDNN_FLIP = 0x80 };

/* What makes one of the operand's bytes unsigned, by exclusive or. */
static inline uint8_t onednn_unsigning(const ebb_operand *operand) {
    return operand->dtype == EBB_INT8 ? ONEDNN_FLIP : 0;
}

/* The zero point of that channel, or the only one, for the values made unsigned. */
uint8_t onednn_zero_point(const onednn_quantized *tensor, int64_t channel);

onednn_integer_operands onednn_integer_operands_of(const ebb_step *step);

/* A kernel's `accept` and `create`. The instance is a layer. */
int32_t onednn_integer_layer_accept(const ebb_step *step);
ebb_status onednn_integer_layer_create(const ebb_step *step, ebb_allocator *allocator,
                                       ebb_created *out_created, ebb_error *error);

#endif
