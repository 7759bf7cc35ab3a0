#include "plugins/simd/matrix.h"

#include "plugins/simd/turn.h"

enum { GOOD_BLOCK_DEPTH = 384 };

void simd_depth_offsets(const simd_depth *depth, simd_range range, ptrdiff_t *out_offsets) {
    const int64_t taps = depth->taps[0] * depth->taps[1] * depth->taps[2];
    const ptrdiff_t pitch = depth->channel_pitch;
    if (taps == 1) {
        for (int64_t i = 0; i < range.count; i++) {
            out_offsets[i] = (range.first + i) * pitch;
        }
        return;
    }
    for (int64_t k = range.first, end = k + range.count; k < end;) {
        const int64_t first_channel = k / (taps * SIMD_CHANNEL_BLOCK) * SIMD_CHANNEL_BLOCK;
        const int64_t channels = ebb_min(depth->channels - first_channel, SIMD_CHANNEL_BLOCK);
        const int64_t tap = (k - first_channel * taps) / channels;
        int64_t channel = (k - first_channel * taps) % channels;
        int64_t x = tap % depth->taps[2];
        int64_t y = tap / depth->taps[2] % depth->taps[1];
        int64_t z = tap / depth->taps[2] / depth->taps[1];
        for (; z < depth->taps[0] && k < end; channel = 0) {
            const ptrdiff_t start = z * depth->tap_pitches[0] + y * depth->tap_pitches[1] +
                                    x * depth->tap_pitches[2] + first_channel * pitch;
            for (; channel < channels && k < end; channel++, k++) {
                *out_offsets++ = start + channel * pitch;
            }
            x = x + 1 < depth->taps[2] ? x + 1 : 0;
            y = x > 0 ? y : y + 1 < depth->taps[1] ? y + 1 : 0;
            z += x == 0 && y == 0;
        }
    }
}

simd_matrix simd_matrix_of(const simd_routines *routines, int64_t channels, int64_t taps,
                           int64_t columns) {
    simd_matrix matrix = {.routines = routines,
                          .depth = channels * taps,
                          .columns = columns,
                          .interleave = 1,
                          .vectors = ebb_divide_up(columns, routines->lanes)};
    matrix.panels = matrix.vectors <= routines->most_panel_vectors
                        ? 1
                        : ebb_divide_up(matrix.vectors, routines->panel_vectors);
    const int64_t channel_block = SIMD_CHANNEL_BLOCK * taps;
    const int64_t unit = channel_block <= SIMD_MOST_DEPTH_BLOCK ? channel_block : 1;
    const int64_t units = ebb_max(ebb_divide_up(matrix.depth, unit), 1);
    const int64_t blocks = ebb_divide_up(units, ebb_max(GOOD_BLOCK_DEPTH / unit, 1));
    matrix.block_depth = ebb_divide_up(units, blocks) * unit;
    return matrix;
}

/* A CPU starts two multiply-adds in a cycle, and about as many loads. */
double simd_row_cycles(const simd_matrix *matrix) {
    const double vectors = (double)matrix->vectors;
    const double steps = (double)matrix->depth / (double)matrix->interleave;
    return steps * (matrix->vectors > 1 ? vectors / 2 : 0.65) +
           (matrix->interleave > 1 ? 4 * vectors + 2 : 2 * vectors);
}

void simd_matrix_interleave(simd_matrix *matrix, int64_t channels) {
    const int64_t lanes = matrix->routines->lanes;
    simd_matrix other = *matrix;
    for (other.interleave = 2; other.interleave <= ebb_min(lanes, SIMD_MOST_INTERLEAVE);
         other.interleave *= 2) {
        other.vectors = ebb_divide_up(other.columns * other.interleave, lanes);
        other.block_depth = simd_round_up(other.block_depth, other.interleave);
        if (channels % other.interleave == 0 && other.vectors <= SIMD_MOST_INTERLEAVED_VECTORS &&
            simd_row_cycles(&other) < 0.95 * simd_row_cycles(matrix)) {
            *matrix = other;
        }
    }
}

simd_range simd_panel_columns(const simd_matrix *matrix, simd_range panels) {
    const int64_t lanes = matrix->routines->lanes;
    const int64_t each = matrix->vectors / matrix->panels;
    const int64_t wider = matrix->vectors % matrix->panels;
    const int64_t after = panels.first + panels.count;
    const int64_t first = (panels.first * each + ebb_min(panels.first, wider)) * lanes;
    const int64_t end = (after * each + ebb_min(after, wider)) * lanes;
    return (simd_range){first, ebb_min(end, matrix->columns) - first};
}

float *simd_panel_row(const simd_matrix *matrix, simd_range columns, int64_t row) {
    const int64_t lanes = matrix->routines->lanes;
    if (matrix->panels == 1) {
        return matrix->data + row / matrix->interleave * matrix->vectors * lanes;
    }
    const int64_t block = row - row % matrix->block_depth;
    const int64_t depth = ebb_min(matrix->block_depth, matrix->depth - block);
    return matrix->data + block * matrix->vectors * lanes + columns.first * depth +
           (row - block) * simd_round_up(columns.count, lanes);
}

static void pack_panel(const simd_matrix *matrix, const simd_unpacked *from, simd_range columns,
                       const ptrdiff_t *offsets, int64_t depth, float *to) {
    const int64_t interleave = matrix->interleave;
    const int64_t width = simd_round_up(columns.count * interleave, matrix->routines->lanes);
    const float factor = from->factor;
    if (width > columns.count * interleave) {
        memset(to, 0, depth / interleave * width * sizeof *to);
    }
    if (interleave == 1 && from->column_pitch == 1 && from->inner_columns >= matrix->columns) {
        for (int64_t k = 0; k < depth; k++, to += width) {
            matrix->routines->blend(from->data + offsets[k] + columns.first, factor, false,
                                    columns.count, to);
        }
        return;
    }
    const int64_t taps = from->depth.taps[0] * from->depth.taps[1] * from->depth.taps[2];
    if (interleave == 1 && from->inner_columns >= matrix->columns && taps == 1 &&
        from->depth.channel_pitch == 1) {
        for (int64_t first = 0; first < columns.count; first += SIMD_MOST_LANES) {
            simd_turn(from->data + offsets[0] + (columns.first + first) * from->column_pitch,
                      from->column_pitch, to + first, width,
                      ebb_min(columns.count - first, SIMD_MOST_LANES), depth);
        }
        if (factor != 1) {
            matrix->routines->blend(to, factor, false, depth * width, to);
        }
        return;
    }
    /* A cache line of the panel at a time, so that few lines of either side are in use at once. */
    for (int64_t first = 0; first < columns.count; first += SIMD_MOST_LANES) {
        const int64_t count = ebb_min(columns.count - first, SIMD_MOST_LANES);
        const float *starts[SIMD_MOST_LANES];
        for (int64_t j = 0, column = columns.first + first; j < count; j++, column++) {
            starts[j] = from->data + column / from->inner_columns * from->outer_pitch +
                        column % from->inner_columns * from->column_pitch;
        }
        for (int64_t part = 0; part < interleave; part++) {
            float *row = to + first * interleave + part;
            for (int64_t k = part; k < depth; k += interleave, row += width) {
                const ptrdiff_t offset = offsets[k];
                for (int64_t j = 0; j < count; j++) {
                    row[j * interleave] = starts[j][offset] * factor;
                }
            }
        }
    }
}

void simd_pack(const simd_matrix *matrix, const simd_unpacked *from) {
    for (int64_t first = 0; first < matrix->depth; first += matrix->block_depth) {
        const simd_range block = {first, ebb_min(matrix->block_depth, matrix->depth - first)};
        ptrdiff_t offsets[SIMD_MOST_DEPTH_BLOCK];
        simd_depth_offsets(&from->depth, block, offsets);
        for (int64_t panel = 0; panel < matrix->panels; panel++) {
            const simd_range columns = simd_panel_columns(matrix, (simd_range){panel, 1});
            pack_panel(matrix, from, columns, offsets, block.count,
                       simd_panel_row(matrix, columns, first));
        }
    }
}
