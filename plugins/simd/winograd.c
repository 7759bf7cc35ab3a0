#include "plugins/simd/winograd.h"

enum { OUTPUTS = SIMD_WINOGRAD_OUTPUTS, BLOCK = SIMD_CHANNEL_BLOCK };

/* An item at work. */
typedef struct box {
    const simd_winograd *job;
    const simd_routines *routines;
    int64_t image;
    simd_range rows;
    simd_range spans;
    int64_t row_tiles;       /* of outputs */
    int64_t row_input_tiles; /* more, by those that the later chunks meet */
    simd_range panels;
    float *slot;
} box;

static int64_t channels_in(const simd_winograd *plan, int64_t block) {
    return ebb_min(plan->convolution->window.channels - block * BLOCK, BLOCK);
}

/* ---- Inputs and weights ---- */

/* The inputs under one row of tiles, where they lie or as a copy with its padding. */
static simd_grids input_grids(const box *self, int64_t row) {
    const simd_scheme *how = &self->job->scheme;
    const simd_window *window = &self->job->convolution->window;
    const simd_axis *y = &window->axes[SIMD_Y];
    const simd_axis *x = &window->axes[SIMD_X];
    const int64_t top = simd_first_input(y, (self->rows.first + row) * how->y_outputs);
    const int64_t left = simd_first_input(x, self->spans.first * OUTPUTS * how->phases);
    const int64_t width = simd_inputs_under(how, self->spans.count);
    simd_grids grids = {.item_pitch = OUTPUTS * how->phases * window->channels,
                        .y_pitch = y->pitch,
                        .x_pitch = how->phases * window->channels};
    if (top >= 0 && top + how->y_points <= y->inputs && left >= 0 && left + width <= x->inputs &&
        window->channels % self->routines->lanes == 0) {
        grids.data = (float *)simd_input_line(window, self->image, 0, top) + left * x->pitch;
        return grids;
    }
    grids.data = self->slot + self->job->slot.weights;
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
    const simd_scheme *how = &self->job->scheme;
    const int64_t channels = self->job->convolution->window.channels;
    const ptrdiff_t pitch = self->job->slot.input_pitch;
    simd_transform job = {.y_taps = how->y_taps,
                          .x_taps = how->x_taps,
                          .items = self->row_input_tiles / how->phases,
                          .to = {NULL, how->phases * BLOCK, how->x_points * pitch, pitch}};
    for (int64_t row = 0; row < self->rows.count; row++) {
        const simd_grids from = input_grids(self, row);
        job.from = from;
        for (int64_t block = 0; block < how->channel_blocks; block++) {
            job.channels = simd_round_up(channels_in(self->job, block), self->routines->lanes);
            for (int64_t phase = 0; phase < how->phases; phase++) {
                job.from.data = from.data + phase * channels + block * BLOCK;
                job.to.data = self->slot + block * how->points * pitch +
                              (row * self->row_input_tiles + phase) * BLOCK;
                self->routines->transform_inputs(&job);
            }
        }
    }
}

static void transform_weights(const simd_winograd *plan, simd_range columns, simd_range blocks,
                              float *to) {
    const simd_convolution *convolution = plan->convolution;
    const simd_routines *routines = convolution->weights->routines;
    const simd_scheme *how = &plan->scheme;
    const int64_t taps = convolution->window.axes[SIMD_X].taps;
    simd_transform job = {.y_taps = how->y_taps,
                          .x_taps = how->x_taps,
                          .items = 1,
                          .to = {to, 0, how->x_points * how->weight_pitch, how->weight_pitch}};
    for (int64_t block = blocks.first; block < blocks.first + blocks.count; block++) {
        float *weights =
            simd_panel_row(convolution->weights, columns, block * BLOCK * how->y_taps * taps);
        job.channels = channels_in(plan, block) * simd_round_up(columns.count, routines->lanes);
        for (int64_t chunk = 0; chunk < how->chunks; chunk++, job.to.data += job.channels) {
            job.x_given = taps - chunk * how->x_taps;
            job.from = (simd_grids){weights + chunk * how->x_taps * job.channels, 0,
                                    taps * job.channels, job.channels};
            routines->transform_weights(&job);
        }
    }
}

/* Where each row of those transformed weights finds its inputs. Returns how many there are. */
static int64_t find_depth_offsets(const simd_winograd *plan, simd_range blocks,
                                  ptrdiff_t *out_offsets) {
    const simd_scheme *how = &plan->scheme;
    int64_t depth = 0;
    for (int64_t block = blocks.first; block < blocks.first + blocks.count; block++) {
        for (int64_t chunk = 0; chunk < how->chunks; chunk++) {
            const ptrdiff_t start =
                block * how->points * plan->slot.input_pitch + chunk * how->phases * BLOCK;
            for (int64_t channel = 0, count = channels_in(plan, block); channel < count;
                 channel++) {
                out_offsets[depth++] = start + channel;
            }
        }
    }
    return depth;
}

static float *shared_weights(const simd_winograd *plan, int64_t panel) {
    return (float *)plan->convolution->step->workspace +
           panel * plan->scheme.points * plan->scheme.weight_pitch;
}

/* ---- Fetching ahead ---- */

/* Equal pieces of memory, a pitch apart. */
typedef struct pieces {
    simd_ahead first;
    int64_t count;
    ptrdiff_t pitch;
} pieces;

/* The share of one of `calls`, which are at least as many as the pieces. */
static simd_ahead share_of(const pieces *all, int64_t calls, int64_t call) {
    const uint32_t each = (uint32_t)calls / (uint32_t)all->count;
    const uint32_t piece = (uint32_t)call / each;
    if (piece >= all->count || all->first.floats == 0) {
        return (simd_ahead){0};
    }
    const uint32_t floats = (uint32_t)all->first.floats / each;
    return (simd_ahead){
        all->first.data + piece * all->pitch + (call - (int64_t)piece * each) * floats, floats};
}

/* The part of an image of `height` lines of `length` pixels that the ranges cover. */
static pieces pieces_of(const float *image, int64_t height, int64_t length, ptrdiff_t pixel,
                        simd_range lines, simd_range along) {
    const simd_range y = simd_inside(lines.first, 1, lines.count, height);
    const simd_range x = simd_inside(along.first, 1, along.count, length);
    if (y.count == 0 || x.count == 0) {
        return (pieces){.count = 1};
    }
    const float *first = image + ((lines.first + y.first) * length + along.first + x.first) * pixel;
    return y.count > OUTPUTS + 2
               ? (pieces){{first, ((y.count - 1) * length + x.count) * pixel}, 1, 0}
               : (pieces){{first, x.count * pixel}, y.count, length * pixel};
}

static pieces inputs_of(const box *self) {
    const simd_scheme *how = &self->job->scheme;
    const simd_window *window = &self->job->convolution->window;
    const simd_axis *y = &window->axes[SIMD_Y];
    const simd_axis *x = &window->axes[SIMD_X];
    return pieces_of(window->input + self->image * window->image_pitch, y->inputs, x->inputs,
                     window->channels,
                     (simd_range){simd_first_input(y, self->rows.first * how->y_outputs),
                                  self->rows.count * how->y_outputs + how->y_taps - 1},
                     (simd_range){simd_first_input(x, self->spans.first * OUTPUTS * how->phases),
                                  simd_inputs_under(how, self->spans.count)});
}

static pieces outputs_of(const box *self, const float *output) {
    const simd_scheme *how = &self->job->scheme;
    const simd_convolution *convolution = self->job->convolution;
    const int64_t height = convolution->window.axes[SIMD_Y].outputs;
    const int64_t length = convolution->window.axes[SIMD_X].outputs;
    const int64_t span = OUTPUTS * how->phases;
    return pieces_of(
        output + self->image * height * length * convolution->to.pitch, height, length,
        convolution->to.pitch,
        (simd_range){self->rows.first * how->y_outputs, self->rows.count * how->y_outputs},
        (simd_range){self->spans.first * span, self->spans.count * span});
}

/* The first block of weights that is transformed after that one of that panel. */
static pieces weights_after(const box *self, int64_t panel, int64_t block) {
    const simd_convolution *convolution = self->job->convolution;
    const int64_t taps = simd_window_taps(&convolution->window);
    if (++block == self->job->scheme.channel_blocks) {
        block = 0;
        panel =
            panel + 1 < self->panels.first + self->panels.count ? panel + 1 : self->panels.first;
    }
    const simd_range columns = simd_panel_columns(convolution->weights, (simd_range){panel, 1});
    return (pieces){{simd_panel_row(convolution->weights, columns, block * BLOCK * taps),
                     channels_in(self->job, block) * taps * columns.count},
                    1,
                    0};
}

/* ---- Products and outputs ---- */

/* Meanwhile the next box's inputs, or the next weights, are fetched, and this box's outputs. */
static void multiply_panel(const box *self, int64_t panel, simd_range columns,
                           const pieces *next_inputs) {
    const simd_winograd *plan = self->job;
    const simd_scheme *how = &plan->scheme;
    const simd_destination *to = &plan->convolution->to;
    const pieces outputs = outputs_of(self, to->addend ? to->addend : to->out);
    const int64_t all_calls = self->panels.count * how->points;
    ptrdiff_t row_offsets[SIMD_MOST_ROWS];
    ptrdiff_t depth_offsets[SIMD_MOST_DEPTH_BLOCK];
    simd_left left = {.row_offsets = row_offsets, .depth_offsets = depth_offsets};
    for (int64_t row = 0; row < self->rows.count; row++) {
        for (int64_t tile = 0; tile < self->row_tiles; tile++) {
            row_offsets[left.rows++] = (row * self->row_input_tiles + tile) * BLOCK;
        }
    }
    simd_panel right = {.width = simd_round_up(columns.count, self->routines->lanes),
                        .interleave = 1};
    float *weights =
        how->shares_weights ? shared_weights(plan, panel) : self->slot + plan->slot.weights;
    for (int64_t first = 0; first < how->channel_blocks; first += how->blocks_together) {
        const simd_range blocks = {first,
                                   ebb_min(how->blocks_together, how->channel_blocks - first)};
        const pieces next_weights = weights_after(self, panel, first + blocks.count - 1);
        if (!how->shares_weights) {
            transform_weights(plan, columns, blocks, weights);
        }
        left.depth = find_depth_offsets(plan, blocks, depth_offsets);
        for (int64_t point = 0; point < how->points; point++) {
            const int64_t call = (panel - self->panels.first) * how->points + point;
            right.ahead[0] = how->shares_weights ? share_of(next_inputs, all_calls, call)
                                                 : share_of(&next_weights, how->points, point);
            right.ahead[1] =
                how->shares_weights ? share_of(&outputs, all_calls, call) : (simd_ahead){0};
            right.data = weights + point * how->weight_pitch;
            left.data = self->slot + point * plan->slot.input_pitch;
            float *products = self->slot + plan->slot.products + point * plan->slot.product_pitch;
            self->routines->multiply(
                &left, &right,
                &(simd_destination){products, right.width, .addend = first > 0 ? products : NULL});
        }
    }
}

static void write_outputs(const box *self, simd_range columns) {
    const simd_convolution *convolution = self->job->convolution;
    const simd_scheme *how = &self->job->scheme;
    const simd_winograd_slot *parts = &self->job->slot;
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
                          .to = {NULL, span * width,
                                 self->spans.count * span * width + SIMD_STAGGER,
                                 how->phases * width}};
    for (int64_t row = 0; row < self->rows.count; row++) {
        for (int64_t phase = 0; phase < how->phases; phase++) {
            job.from.data = self->slot + parts->products + (row * self->row_tiles + phase) * width;
            job.to.data = staging + phase * width;
            self->routines->transform_products(&job);
        }
        const int64_t top = (self->rows.first + row) * how->y_outputs;
        for (int64_t i = 0; i < ebb_min(how->y_outputs, height - top); i++) {
            const simd_destination to = simd_destination_at(
                &convolution->to, (self->image * height + top + i) * length + left, columns.first);
            self->routines->finish(staging + i * job.to.y_pitch, width,
                                   ebb_min(self->spans.count * span, length - left), columns.count,
                                   &to);
        }
    }
}

static box box_of(const simd_winograd *plan, int64_t item, float *slot) {
    const simd_matrix *weights = plan->convolution->weights;
    const simd_task task = simd_task_of(&plan->cut, weights, plan->boxes, item);
    const int64_t strip = task.block / plan->line_parts;
    box self = {.job = plan,
                .routines = weights->routines,
                .image = strip / plan->row_groups,
                .rows = simd_part(plan->tile_rows, plan->row_groups, strip % plan->row_groups),
                .spans = simd_part(plan->spans, plan->line_parts, task.block % plan->line_parts),
                .panels = task.panels,
                .slot = slot};
    self.row_tiles = self.spans.count * plan->scheme.phases;
    self.row_input_tiles = (self.spans.count + plan->scheme.chunks - 1) * plan->scheme.phases;
    return self;
}

static void convolve_box(const void *argument, int64_t item, float *slot) {
    const simd_winograd *plan = argument;
    const box self = box_of(plan, item, slot);
    const box next = box_of(plan, ebb_min(item + 1, plan->work.count - 1), NULL);
    const pieces next_inputs = inputs_of(&next);
    transform_inputs(&self);
    for (int64_t i = 0, panel = self.panels.first; i < self.panels.count; i++, panel++) {
        const simd_range columns =
            simd_panel_columns(plan->convolution->weights, (simd_range){panel, 1});
        multiply_panel(&self, panel, columns, &next_inputs);
        write_outputs(&self, columns);
    }
}

bool simd_winograd_run(const simd_convolution *convolution) {
    simd_winograd plan;
    if (!simd_winograd_plan(convolution, &plan)) {
        return false;
    }
    for (int64_t panel = 0; plan.scheme.shares_weights && panel < convolution->weights->panels;
         panel++) {
        transform_weights(&plan, simd_panel_columns(convolution->weights, (simd_range){panel, 1}),
                          (simd_range){0, plan.scheme.channel_blocks},
                          shared_weights(&plan, panel));
    }
    plan.work.multiplies = true;
    plan.work.run = convolve_box;
    simd_work_run(convolution->step, &plan.work, &plan);
    return true;
}
