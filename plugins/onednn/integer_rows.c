/* Makes the left factor of an integer layer's tile. */
#include "plugins/onednn/integer_tile.h"
#include "plugins/onednn/plan.h"
#include "plugins/onednn/vectors.h"

/* A channels-last input, of which each tap gives `count` channels. */
typedef struct source {
    onednn_axis axes[ONEDNN_AXES];
    const uint8_t *bytes;
    int64_t first_channel;
    int64_t count;
    int64_t channels;
    uint8_t padding;
} source;

static bool maps_pixels(const ebb_step *step) {
    const ebb_window *window = step->window;
    bool maps = true;
    for (int32_t i = 0; window && i < window->rank; i++) {
        maps = maps && window->kernel[i] == 1 && window->strides[i] == 1 &&
               window->pads_begin[i] == 0 && window->pads_end[i] == 0;
    }
    const onednn_integer_layer *layer = step->instance;
    return maps && layer->groups == 1 && !layer->depthwise;
}

bool onednn_input_has_rows(const ebb_step *step) {
    return maps_pixels(step) && !onednn_unsigning(step->inputs[0]);
}

/* Copies the taps along the width, in the image's line of that number. */
static void copy_line(const source *from, int64_t line, int64_t output, uint8_t *to) {
    const onednn_axis *width = &from->axes[ONEDNN_WIDTH];
    const int64_t start = output * width->stride - width->pad;
    const int64_t first = line * width->input * from->channels + from->first_channel;
    if (width->dilation == 1 && from->count == from->channels && start >= 0 &&
        start + width->kernel <= width->input) {
        memcpy(to, from->bytes + first + start * from->channels, width->kernel * from->count);
        return;
    }
    for (int64_t tap = 0; tap < width->kernel; tap++, to += from->count) {
        int64_t at = start + tap * width->dilation;
        if (at >= 0 && at < width->input) {
            memcpy(to, from->bytes + first + at * from->channels, from->count);
        } else {
            memset(to, from->padding, from->count);
        }
    }
}

static void copy_window(const source *from, int64_t pixel, uint8_t *to) {
    const onednn_axis *depth = &from->axes[0];
    const onednn_axis *height = &from->axes[1];
    const int64_t line_bytes = from->axes[ONEDNN_WIDTH].kernel * from->count;
    int64_t outputs[ONEDNN_AXES];
    for (int i = ONEDNN_WIDTH; i >= 0; i--) {
        outputs[i] = pixel % from->axes[i].output;
        pixel /= from->axes[i].output;
    }
    const int64_t image = pixel;
    for (int64_t i = 0; i < depth->kernel; i++) {
        int64_t z = outputs[0] * depth->stride - depth->pad + i * depth->dilation;
        for (int64_t j = 0; j < height->kernel; j++, to += line_bytes) {
            int64_t y = outputs[1] * height->stride - height->pad + j * height->dilation;
            if (z >= 0 && z < depth->input && y >= 0 && y < height->input) {
                int64_t line = (image * depth->input + z) * height->input + y;
                copy_line(from, line, outputs[ONEDNN_WIDTH], to);
            } else {
                memset(to, from->padding, line_bytes);
            }
        }
    }
}

static void copy_windows(const ebb_step *step, const onednn_tile *tile, uint8_t *buffer) {
    const onednn_integer_layer *layer = tile->layer;
    const onednn_quantized *input = &tile->operands->left;
    const int64_t row_bytes = onednn_row_bytes(layer, tile->columns);
    source from = {.bytes = input->values->data,
                   .count = row_bytes / layer->taps,
                   .channels = input->values->dims[1],
                   .padding = onednn_zero_point(input, 0) ^ onednn_unsigning(input->values)};
    from.first_channel = layer->depthwise ? tile->first_column : tile->group * from.count;
    onednn_plan geometry;
    onednn_plan_window(&geometry, step);
    memcpy(from.axes, geometry.axes, sizeof from.axes);
    for (int64_t row = 0; row < tile->rows; row++) {
        copy_window(&from, tile->first_row + row, buffer + row * row_bytes);
    }
}

ONEDNN_WIDE_VECTORS static void flip(const uint8_t *bytes, int64_t count, uint8_t *flipped) {
    for (int64_t i = 0; i < count; i++) {
        flipped[i] = bytes[i] ^ ONEDNN_FLIP;
    }
}

const uint8_t *onednn_gather_rows(const ebb_step *step, const onednn_tile *tile, uint8_t *buffer) {
    const ebb_operand *input = tile->operands->left.values;
    const int64_t row_bytes = onednn_row_bytes(tile->layer, tile->columns);
    const uint8_t *rows = buffer;
    if (maps_pixels(step)) {
        rows = (const uint8_t *)input->data + tile->first_row * row_bytes;
    } else {
        copy_windows(step, tile, buffer);
    }
    if (!onednn_unsigning(input)) {
        return rows;
    }
    flip(rows, tile->rows * row_bytes, buffer);
    return buffer;
}
