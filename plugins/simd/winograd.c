/* Winograd convolution, for a stride of 1: 3x3 kernels in tiles of 4x4 outputs, and kernels along
 * one axis in tiles of 4. A longer kernel is a sum of chunks of 4 taps, each of which meets the
 * next tile's inputs. A dilated one is that many interleaved convolutions, its phases.
 *
 * An item is a box of tiles and some panels. It transforms the weights too, a block at a time,
 * while they are in the cache: stored, they would be up to 4 times the size, and slower to read
 * from memory than they are to make. */
#include "plugins/simd/convolution.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"

enum { OUTPUTS = SIMD_WINOGRAD_OUTPUTS, BLOCK = SIMD_CHANNEL_BLOCK, CHUNK_TAPS = 4 };
enum { MOST_DILATION = 64, GOOD_WEIGHT_FLOATS = 48 * 1024, GOOD_PRODUCT_FLOATS = 72 * 1024 };
enum { GOOD_INPUT_FLOATS = 160 * 1024, GOOD_TILES = 192, STAGGER = SIMD_MOST_LANES };

typedef struct scheme {
    int64_t y_taps;
    int64_t x_taps;
    int64_t chunks;
    int64_t phases;
    int64_t y_outputs; /* of a tile */
    int64_t y_points;
    int64_t x_points;
    int64_t points;
    int64_t panel_width;     /* the widest, in whole vectors */
    int64_t channel_blocks;  /* of the input */
    int64_t blocks_together; /* whose weights are transformed at once */
} scheme;

/* A slot's parts. Each transform gives a matrix for each point, and those are staggered so that
 * they do not all fall into the same sets of the cache. */
typedef struct layout {
    ptrdiff_t input_pitch; /* between points; a block of channels has all points together */
    ptrdiff_t weight_pitch;
    ptrdiff_t product_pitch;
    ptrdiff_t weights; /* the inputs come first. The patch takes the place of all the rest. */
    ptrdiff_t products;
    ptrdiff_t staging;
    int64_t floats;
} layout;

typedef struct winograd {
    const simd_convolution *convolution;
    scheme scheme;
    int64_t tile_rows; /* of an image */
    int64_t spans;     /* along a line: a span is one tile of each phase */
    int64_t row_groups;
    int64_t line_parts;
    int64_t boxes;
    simd_cut cut;
    layout layout;
    simd_work work;
} winograd;

/* An item at work. */
typedef struct box {
    const winograd *job;
    const simd_routines *routines;
    int64_t image;
    simd_range rows;
    simd_range spans;
    int64_t row_tiles;       /* of outputs */
    int64_t row_input_tiles; /* more, by those that the later chunks meet */
    float *slot;
} box;

/* ---- An item ---- */

static int64_t inputs_under(const scheme *how, int64_t spans) {
    return ((spans + how->chunks - 2) * OUTPUTS + how->x_points) * how->phases;
}

/* The inputs under one row of tiles, where they lie or as a copy with its padding. */
static simd_grids input_grids(const box *self, int64_t row) {
    const scheme *how = &self->job->scheme;
    const simd_window *window = &self->job->convolution->window;
    const simd_axis *y = &window->axes[SIMD_Y];
    const simd_axis *x = &window->axes[SIMD_X];
    const int64_t top = simd_first_input(y, (self->rows.first + row) * how->y_outputs);
    const int64_t left = simd_first_input(x, self->spans.first * OUTPUTS * how->phases);
    const int64_t width = inputs_under(how, self->spans.count);
    simd_grids grids = {.item_pitch = OUTPUTS * how->phases * window->channels,
                        .y_pitch = y->pitch,
                        .x_pitch = how->phases * window->channels};
    if (top >= 0 && top + how->y_points <= y->inputs && left >= 0 && left + width <= x->inputs &&
        window->channels % self->routines->lanes == 0) {
        grids.data = (float *)simd_input_line(window, self->image, 0, top) + left * x->pitch;
        return grids;
    }
    grids.data = self->slot + self->job->layout.weights;
    grids.y_pitch = width * window->channels;
    for (int64_t i = 0; i < how->y_points; i++) {
        simd_copy_pixels(window, simd_input_line(window, self->image, 0, top + i), left, 1, width,
                         grids.data + i * grids.y_pitch);
    }
    /* The last vector of a pixel may reach into the next one. */
    memset(grids.data + how->y_points * grids.y_pitch, 0, SIMD_MOST_LANES * sizeof(float));
    return grids;
}

static void transform_inputs(const box *self) {
    const scheme *how = &self->job->scheme;
    const int64_t channels = self->job->convolution->window.channels;
    const ptrdiff_t pitch = self->job->layout.input_pitch;
    simd_transform job = {.y_taps = how->y_taps,
                          .x_taps = how->x_taps,
                          .items = self->row_input_tiles / how->phases,
                          .to = {NULL, how->phases * BLOCK, how->x_points * pitch, pitch}};
    for (int64_t row = 0; row < self->rows.count; row++) {
        const simd_grids from = input_grids(self, row);
        job.from = from;
        for (int64_t block = 0; block < how->channel_blocks; block++) {
            job.channels =
                simd_round_up(simd_min(channels - block * BLOCK, BLOCK), self->routines->lanes);
            for (int64_t phase = 0; phase < how->phases; phase++) {
                job.from.data = from.data + phase * channels + block * BLOCK;
                job.to.data = self->slot + block * how->points * pitch +
                              (row * self->row_input_tiles + phase) * BLOCK;
                self->routines->transform_inputs(&job);
            }
        }
    }
}

/* Transforms one panel's weights for those blocks of channels. Returns their depth, and gives
 * where each step of that lies in the transformed inputs. */
static int64_t transform_weights(const box *self, simd_range columns, simd_range blocks,
                                 ptrdiff_t *out_offsets) {
    const simd_convolution *convolution = self->job->convolution;
    const scheme *how = &self->job->scheme;
    const layout *parts = &self->job->layout;
    const int64_t taps = convolution->window.axes[SIMD_X].taps;
    const int64_t width = simd_round_up(columns.count, self->routines->lanes);
    simd_transform job = {.y_taps = how->y_taps, .x_taps = how->x_taps, .items = 1};
    int64_t depth = 0;
    for (int64_t block = blocks.first; block < blocks.first + blocks.count; block++) {
        const int64_t channels = simd_min(convolution->window.channels - block * BLOCK, BLOCK);
        float *weights =
            simd_panel_row(convolution->weights, columns, block * BLOCK * how->y_taps * taps);
        job.channels = channels * width;
        for (int64_t chunk = 0; chunk < how->chunks; chunk++) {
            job.x_given = taps - chunk * how->x_taps;
            job.from = (simd_grids){weights + chunk * how->x_taps * job.channels, 0,
                                    taps * job.channels, job.channels};
            job.to = (simd_grids){self->slot + parts->weights + depth * width, 0,
                                  how->x_points * parts->weight_pitch, parts->weight_pitch};
            self->routines->transform_weights(&job);
            const ptrdiff_t start =
                block * how->points * parts->input_pitch + chunk * how->phases * BLOCK;
            for (int64_t channel = 0; channel < channels; channel++) {
                out_offsets[depth++] = start + channel;
            }
        }
    }
    return depth;
}

/* The first block of weights that is transformed after those blocks of that panel. */
static simd_panel weights_after(const box *self, simd_range panels, int64_t panel, int64_t block) {
    const simd_convolution *convolution = self->job->convolution;
    const int64_t taps = simd_window_taps(&convolution->window);
    if (block >= self->job->scheme.channel_blocks) {
        block = 0;
        if (++panel == panels.first + panels.count) {
            return (simd_panel){.next = self->slot};
        }
    }
    const simd_range columns = simd_panel_columns(convolution->weights, (simd_range){panel, 1});
    const int64_t channels = simd_min(convolution->window.channels - block * BLOCK, BLOCK);
    return (simd_panel){.next = simd_panel_row(convolution->weights, columns, block * BLOCK * taps),
                        .next_floats = channels * taps * columns.count};
}

static void multiply_panel(const box *self, simd_range panels, int64_t panel, simd_range columns) {
    const scheme *how = &self->job->scheme;
    const layout *parts = &self->job->layout;
    const int64_t width = simd_round_up(columns.count, self->routines->lanes);
    ptrdiff_t row_offsets[SIMD_MOST_ROWS];
    ptrdiff_t depth_offsets[SIMD_MOST_DEPTH_BLOCK];
    simd_left left = {.row_offsets = row_offsets, .depth_offsets = depth_offsets};
    for (int64_t row = 0; row < self->rows.count; row++) {
        for (int64_t tile = 0; tile < self->row_tiles; tile++) {
            row_offsets[left.rows++] = (row * self->row_input_tiles + tile) * BLOCK;
        }
    }
    for (int64_t first = 0; first < how->channel_blocks; first += how->blocks_together) {
        const simd_range blocks = {first,
                                   simd_min(how->blocks_together, how->channel_blocks - first)};
        left.depth = transform_weights(self, columns, blocks, depth_offsets);
        simd_panel right = weights_after(self, panels, panel, first + blocks.count);
        right.width = width;
        right.next_floats /= how->points;
        for (int64_t point = 0; point < how->points; point++, right.next += right.next_floats) {
            float *products = self->slot + parts->products + point * parts->product_pitch;
            const simd_destination to = {products, width, NULL, first > 0 ? products : NULL, NULL};
            left.data = self->slot + point * parts->input_pitch;
            right.data = self->slot + parts->weights + point * parts->weight_pitch;
            self->routines->multiply(&left, &right, &to);
        }
    }
}

static void write_outputs(const box *self, simd_range columns) {
    const simd_convolution *convolution = self->job->convolution;
    const scheme *how = &self->job->scheme;
    const layout *parts = &self->job->layout;
    const int64_t height = convolution->window.axes[SIMD_Y].outputs;
    const int64_t length = convolution->window.axes[SIMD_X].outputs;
    const int64_t width = simd_round_up(columns.count, self->routines->lanes);
    const int64_t span = OUTPUTS * how->phases;
    const int64_t left = self->spans.first * span;
    float *staging = self->slot + parts->staging;
    simd_transform job = {.y_taps = how->y_taps,
                          .x_taps = how->x_taps,
                          .items = self->spans.count,
                          .channels = width,
                          .from = {NULL, how->phases * width, how->x_points * parts->product_pitch,
                                   parts->product_pitch},
                          .to = {NULL, span * width, self->spans.count * span * width + STAGGER,
                                 how->phases * width}};
    for (int64_t row = 0; row < self->rows.count; row++) {
        for (int64_t phase = 0; phase < how->phases; phase++) {
            job.from.data = self->slot + parts->products + (row * self->row_tiles + phase) * width;
            job.to.data = staging + phase * width;
            self->routines->transform_products(&job);
        }
        const int64_t top = (self->rows.first + row) * how->y_outputs;
        for (int64_t i = 0; i < simd_min(how->y_outputs, height - top); i++) {
            const simd_destination to = simd_destination_at(
                &convolution->to, (self->image * height + top + i) * length + left, columns.first);
            self->routines->finish(staging + i * job.to.y_pitch, width,
                                   simd_min(self->spans.count * span, length - left), columns.count,
                                   &to);
        }
    }
}

static void convolve_box(const void *argument, int64_t item, float *slot) {
    const winograd *job = argument;
    const simd_matrix *weights = job->convolution->weights;
    const simd_task task = simd_task_of(&job->cut, weights, job->boxes, item);
    const int64_t strip = task.block / job->line_parts;
    box self = {.job = job,
                .routines = weights->routines,
                .image = strip / job->row_groups,
                .rows = simd_part(job->tile_rows, job->row_groups, strip % job->row_groups),
                .spans = simd_part(job->spans, job->line_parts, task.block % job->line_parts),
                .slot = slot};
    self.row_tiles = self.spans.count * job->scheme.phases;
    self.row_input_tiles = (self.spans.count + job->scheme.chunks - 1) * job->scheme.phases;
    transform_inputs(&self);
    for (int64_t i = 0, panel = task.panels.first; i < task.panels.count; i++, panel++) {
        const simd_range columns = simd_panel_columns(weights, (simd_range){panel, 1});
        multiply_panel(&self, task.panels, panel, columns);
        write_outputs(&self, columns);
    }
}

/* ---- Planning ---- */

static bool find_scheme(const simd_convolution *convolution, scheme *out_scheme) {
    const simd_axis *z = &convolution->window.axes[SIMD_Z];
    const simd_axis *y = &convolution->window.axes[SIMD_Y];
    const simd_axis *x = &convolution->window.axes[SIMD_X];
    const simd_matrix *weights = convolution->weights;
    const bool is_square = y->taps == 3 && x->taps == 3 && y->dilation == 1;
    const bool is_line = y->taps == 1 && x->taps >= 3 && x->taps * BLOCK <= SIMD_MOST_DEPTH_BLOCK;
    if (!((const simd_backend *)convolution->step->plugin)->winograd || convolution->groups != 1 ||
        z->inputs != 1 || z->outputs != 1 || z->taps != 1 || z->pad != 0 || y->stride != 1 ||
        x->stride != 1 || x->dilation > MOST_DILATION || !(is_square || is_line)) {
        return false;
    }
    scheme how = {.y_taps = y->taps,
                  .x_taps = x->taps <= SIMD_WINOGRAD_MOST_TAPS ? x->taps : CHUNK_TAPS,
                  .phases = x->dilation,
                  .y_outputs = is_square ? OUTPUTS : 1,
                  .channel_blocks = simd_divide_up(convolution->window.channels, BLOCK)};
    how.chunks = simd_divide_up(x->taps, how.x_taps);
    how.y_points = how.y_outputs + how.y_taps - 1;
    how.x_points = OUTPUTS + how.x_taps - 1;
    how.points = how.y_points * how.x_points;
    how.panel_width = simd_divide_up(weights->vectors, weights->panels) * weights->routines->lanes;
    const int64_t depth =
        simd_min(GOOD_WEIGHT_FLOATS / (how.points * how.panel_width), SIMD_MOST_DEPTH_BLOCK);
    const int64_t together = simd_max(depth / (how.chunks * BLOCK), 1);
    how.blocks_together =
        simd_divide_up(how.channel_blocks, simd_divide_up(how.channel_blocks, together));
    *out_scheme = how;
    return true;
}

static layout layout_of(const scheme *how, int64_t channels, int64_t rows, int64_t spans) {
    const int64_t row_tiles = spans * how->phases;
    layout parts = {
        .input_pitch = rows * (spans + how->chunks - 1) * how->phases * BLOCK + STAGGER,
        .weight_pitch = how->blocks_together * how->chunks * BLOCK * how->panel_width + STAGGER,
        .product_pitch = simd_whole_lines(rows * row_tiles * how->panel_width) + STAGGER};
    parts.weights = how->channel_blocks * how->points * parts.input_pitch;
    parts.products = parts.weights + how->points * parts.weight_pitch;
    parts.staging = parts.products + how->points * parts.product_pitch;
    const int64_t staging = how->y_outputs * (OUTPUTS * row_tiles * how->panel_width + STAGGER);
    const int64_t patch = how->y_points * inputs_under(how, spans) * channels + SIMD_MOST_LANES;
    parts.floats = simd_whole_lines(simd_max(parts.staging + staging, parts.weights + patch));
    return parts;
}

static void cut_into_boxes(winograd *job, int64_t tiles) {
    const int64_t spans = simd_clamp(tiles / job->scheme.phases, 1, job->spans);
    const int64_t rows = simd_clamp(tiles / (spans * job->scheme.phases), 1, job->tile_rows);
    job->row_groups = simd_divide_up(job->tile_rows, rows);
    job->line_parts = simd_divide_up(job->spans, spans);
    job->boxes = job->convolution->window.images * job->row_groups * job->line_parts;
    job->layout = layout_of(&job->scheme, job->convolution->window.channels,
                            simd_divide_up(job->tile_rows, job->row_groups),
                            simd_divide_up(job->spans, job->line_parts));
}

/* The transforms are limited by the second-level cache, at a few cycles for each vector. */
static double cycles_of(const winograd *job) {
    const double transform = 4;
    const scheme *how = &job->scheme;
    const simd_window *window = &job->convolution->window;
    const simd_matrix *weights = job->convolution->weights;
    const double tiles = (double)(window->images * job->tile_rows * job->spans * how->phases);
    const double weight_vectors = (double)(how->chunks * window->channels * weights->vectors);
    const double pixel_vectors =
        (double)(simd_divide_up(window->channels, weights->routines->lanes) + weights->vectors);
    return (double)how->points * (tiles * (0.6 * weight_vectors + transform * pixel_vectors) +
                                  (double)job->boxes * (transform * weight_vectors + 200));
}

/* Whether the method pays depends on neither the threads nor the workspace. */
static bool plan(const simd_convolution *convolution, winograd *job) {
    *job = (winograd){.convolution = convolution, .cut = {.panel_groups = 1}};
    if (!find_scheme(convolution, &job->scheme)) {
        return false;
    }
    const scheme *how = &job->scheme;
    const simd_window *window = &convolution->window;
    const simd_matrix *weights = convolution->weights;
    job->tile_rows = simd_divide_up(window->axes[SIMD_Y].outputs, how->y_outputs);
    job->spans = simd_divide_up(window->axes[SIMD_X].outputs, OUTPUTS * how->phases);
    int64_t tiles = simd_min(GOOD_PRODUCT_FLOATS / (how->points * how->panel_width),
                             GOOD_INPUT_FLOATS / (how->points * how->channel_blocks * BLOCK));
    tiles = simd_clamp(tiles, 16, GOOD_TILES);
    cut_into_boxes(job, tiles);
    job->work.cycles = cycles_of(job);
    const int64_t pixels = simd_window_lines(window) * window->axes[SIMD_X].outputs;
    if (job->work.cycles > 0.9 * simd_product_cycles(weights, pixels)) {
        return false;
    }
    /* More groups of panels repeat the transform of the inputs; more boxes, that of the weights. */
    const int64_t threads = simd_threads_for(convolution->step, job->work.cycles);
    for (int64_t items;
         (items = job->boxes * job->cut.panel_groups) < 3 * threads && items % threads != 0;) {
        if (job->cut.panel_groups < weights->panels && weights->columns > 2 * tiles) {
            job->cut.panel_groups++;
        } else if (tiles > 8) {
            tiles -= simd_divide_up(tiles, 8);
            cut_into_boxes(job, tiles);
        } else {
            break;
        }
    }
    job->work.count = job->boxes * job->cut.panel_groups;
    job->work.slot_floats = job->layout.floats;
    job->work.run = convolve_box;
    return true;
}

static bool has_room(const winograd *job, uint64_t bytes) {
    return job->layout.floats * sizeof(float) <= bytes;
}

void simd_winograd_measure(const simd_convolution *convolution, ebb_needs *needs) {
    const uint64_t limit = convolution->step->workspace_bytes;
    winograd job;
    if (plan(convolution, &job) && (limit == 0 || has_room(&job, limit))) {
        ebb_needs own;
        simd_work_measure(convolution->step, &job.work, 0, &own);
        if (own.preferred_workspace_bytes >= needs->least_workspace_bytes) {
            needs->preferred_workspace_bytes = own.preferred_workspace_bytes;
        }
    }
}

bool simd_winograd_run(const simd_convolution *convolution) {
    winograd job;
    if (!plan(convolution, &job) || !has_room(&job, convolution->step->workspace_bytes)) {
        return false;
    }
    simd_work_run(convolution->step, &job.work, &job);
    return true;
}
