/* One job of an integer layer: a band of rows by a panel of one group's columns. Its three stages
 * have a file each. */
#ifndef EBB_PLUGINS_ONEDNN_INTEGER_TILE_H
#define EBB_PLUGINS_ONEDNN_INTEGER_TILE_H

#include <oneapi/dnnl/dnnl.h>

#include "plugins/onednn/integer_layer.h"

enum { ONEDNN_MOST_TILE_COLUMNS = 1024 };

typedef struct onednn_tile {
    const onednn_integer_layer *layer;
    const onednn_integer_operands *operands;
    int64_t group;
    int64_t first_row; /* a convolution's rows are the pixels of all its images */
    int64_t rows;
    int64_t first_column;
    int64_t columns;
    const uint8_t *left; /* dense rows of unsigned bytes */
    int32_t *sums;
    int64_t sums_pitch;
} onednn_tile;

/* The output's channel that is the tile's first column. */
static inline int64_t onednn_tile_channel(const onednn_tile *tile) {
    return tile->group * tile->layer->columns + tile->first_column;
}

/* The bytes in one row of the left factor, for a tile of that many columns. */
static inline int64_t onednn_row_bytes(const onednn_integer_layer *layer, int64_t columns) {
    return layer->depth * (layer->depthwise ? columns : 1);
}

/* integer_rows.c: returns the tile's left factor, which is in `buffer` unless the step's input
 * has the rows as they are. */
bool onednn_input_has_rows(const ebb_step *step);
const uint8_t *onednn_gather_rows(const ebb_step *step, const onednn_tile *tile, uint8_t *buffer);

/* integer_sums.c: sets the tile's sums, which are exact modulo 2^32 and free of both zero points.
 * If the layer may saturate, `buffer` has room for the left factor. */
dnnl_status_t onednn_sum_tile(const onednn_tile *tile, uint8_t *buffer);

/* steps.c: adds the bias to the sums, and writes them to a result that has a scale. */
void onednn_requantize(const onednn_tile *tile);

#endif
