/* Whether Winograd's method pays, and how to cut the work to fit the second-level cache. */
#include "plugins/simd/winograd.h"

enum { OUTPUTS = SIMD_WINOGRAD_OUTPUTS, BLOCK = SIMD_CHANNEL_BLOCK, CHUNK_TAPS = 4 };
enum { MOST_DILATION = 64, FEWEST_TILES = 16, MOST_TILES = 192 };

/* In floats. */
enum {
    SHARED_WEIGHTS = 150 * 1024,
    BOX_BESIDE_SHARED_WEIGHTS = 32 * 1024,
    WEIGHT_BLOCK = 48 * 1024,
    BOX_PRODUCTS = 72 * 1024,
    BOX_INPUTS = 160 * 1024
};

static bool find_scheme(const simd_convolution *convolution, simd_scheme *out_scheme) {
    const simd_axis *z = &convolution->window.axes[SIMD_Z];
    const simd_axis *y = &convolution->window.axes[SIMD_Y];
    const simd_axis *x = &convolution->window.axes[SIMD_X];
    const simd_matrix *weights = convolution->weights;
    const bool is_square = y->taps == 3 && x->taps == 3 && y->dilation == 1;
    const bool is_line = y->taps == 1 && x->taps >= 3 && x->taps * BLOCK <= SIMD_MOST_DEPTH_BLOCK;
    if (!((const simd_backend *)convolution->step->plugin)->winograd || convolution->groups != 1 ||
        weights->interleave != 1 || z->inputs != 1 || z->outputs != 1 || z->taps != 1 ||
        z->pad != 0 || y->stride != 1 || x->stride != 1 || x->dilation > MOST_DILATION ||
        !(is_square || is_line)) {
        return false;
    }
    simd_scheme how = {.y_taps = y->taps,
                       .x_taps = x->taps <= SIMD_WINOGRAD_MOST_TAPS ? x->taps : CHUNK_TAPS,
                       .phases = x->dilation,
                       .y_outputs = is_square ? OUTPUTS : 1,
                       .channel_blocks = ebb_divide_up(convolution->window.channels, BLOCK)};
    how.chunks = ebb_divide_up(x->taps, how.x_taps);
    how.y_points = how.y_outputs + how.y_taps - 1;
    how.x_points = OUTPUTS + how.x_taps - 1;
    how.points = how.y_points * how.x_points;
    how.panel_width = ebb_divide_up(weights->vectors, weights->panels) * weights->routines->lanes;
    const int64_t block_floats = how.chunks * BLOCK * how.panel_width;
    how.shares_weights =
        how.channel_blocks * how.chunks * BLOCK <= SIMD_MOST_DEPTH_BLOCK &&
        weights->panels * how.points * how.channel_blocks * block_floats <= SHARED_WEIGHTS;
    const int64_t together = ebb_clamp(WEIGHT_BLOCK / (how.points * block_floats), 1,
                                       SIMD_MOST_DEPTH_BLOCK / (how.chunks * BLOCK));
    how.blocks_together =
        how.shares_weights
            ? how.channel_blocks
            : ebb_divide_up(how.channel_blocks, ebb_divide_up(how.channel_blocks, together));
    how.weight_pitch = how.blocks_together * block_floats + SIMD_STAGGER;
    *out_scheme = how;
    return true;
}

static simd_winograd_slot slot_of(const simd_scheme *how, int64_t channels, int64_t rows,
                                  int64_t spans) {
    const int64_t row_tiles = spans * how->phases;
    simd_winograd_slot parts = {
        .input_pitch = rows * (spans + how->chunks - 1) * how->phases * BLOCK + SIMD_STAGGER,
        .product_pitch = simd_whole_lines(rows * row_tiles * how->panel_width) + SIMD_STAGGER};
    parts.weights = how->channel_blocks * how->points * parts.input_pitch;
    parts.products = parts.weights + (how->shares_weights ? 0 : how->points * how->weight_pitch);
    parts.staging = parts.products + how->points * parts.product_pitch;
    const int64_t staging =
        how->y_outputs * (OUTPUTS * row_tiles * how->panel_width + SIMD_STAGGER);
    const int64_t patch =
        how->y_points * simd_inputs_under(how, spans) * channels + SIMD_MOST_LANES;
    parts.floats = simd_whole_lines(ebb_max(parts.staging + staging, parts.weights + patch));
    return parts;
}

static void cut_into_boxes(simd_winograd *job, int64_t tiles) {
    const int64_t spans = ebb_clamp(tiles / job->scheme.phases, 1, job->spans);
    const int64_t rows = ebb_clamp(tiles / (spans * job->scheme.phases), 1, job->tile_rows);
    job->row_groups = ebb_divide_up(job->tile_rows, rows);
    job->line_parts = ebb_divide_up(job->spans, spans);
    job->boxes = job->convolution->window.images * job->row_groups * job->line_parts;
    job->slot = slot_of(&job->scheme, job->convolution->window.channels,
                        ebb_divide_up(job->tile_rows, job->row_groups),
                        ebb_divide_up(job->spans, job->line_parts));
}

/* The transforms are limited by the second-level cache, at a few cycles for each vector. */
static double cycles_of(const simd_winograd *job) {
    const double transform = 4;
    const simd_scheme *how = &job->scheme;
    const simd_window *window = &job->convolution->window;
    const simd_matrix *weights = job->convolution->weights;
    const double tiles = (double)(window->images * job->tile_rows * job->spans * how->phases);
    const double weight_vectors = (double)(how->chunks * window->channels * weights->vectors);
    const double pixel_vectors =
        (double)(ebb_divide_up(window->channels, weights->routines->lanes) + weights->vectors);
    return (double)how->points *
           (tiles * (0.6 * weight_vectors + transform * pixel_vectors) +
            (how->shares_weights ? 1 : (double)job->boxes) * transform * weight_vectors +
            (double)job->boxes * 200);
}

static int64_t good_tiles(const simd_scheme *how) {
    const int64_t inputs = how->points * how->channel_blocks * BLOCK;
    const int64_t products = how->points * how->panel_width;
    const int64_t tiles = how->shares_weights
                              ? BOX_BESIDE_SHARED_WEIGHTS / (inputs + products)
                              : ebb_min(BOX_PRODUCTS / products, BOX_INPUTS / inputs);
    /* The inputs of the later chunks are transformed again by the next box. */
    return ebb_clamp(tiles,
                     ebb_max(how->shares_weights ? FEWEST_TILES / 2 : FEWEST_TILES,
                             4 * (how->chunks - 1) * how->phases),
                     MOST_TILES);
}

/* Whether the method pays depends on neither the threads nor the workspace. */
static bool plan(const simd_convolution *convolution, simd_winograd *job) {
    *job = (simd_winograd){.convolution = convolution, .cut = {.panel_groups = 1}};
    if (!find_scheme(convolution, &job->scheme)) {
        return false;
    }
    const simd_scheme *how = &job->scheme;
    const simd_window *window = &convolution->window;
    const simd_matrix *weights = convolution->weights;
    job->tile_rows = ebb_divide_up(window->axes[SIMD_Y].outputs, how->y_outputs);
    job->spans = ebb_divide_up(window->axes[SIMD_X].outputs, OUTPUTS * how->phases);
    int64_t tiles = good_tiles(how);
    cut_into_boxes(job, tiles);
    job->work.cycles = cycles_of(job);
    const int64_t pixels = simd_window_lines(window) * window->axes[SIMD_X].outputs;
    if (job->work.cycles > 0.9 * simd_product_cycles(weights, pixels)) {
        return false;
    }
    job->work.shared_floats =
        how->shares_weights ? weights->panels * how->points * how->weight_pitch : 0;
    job->least_bytes =
        (simd_whole_lines(job->work.shared_floats) + job->slot.floats) * sizeof(float);
    /* More groups of panels repeat the transform of the inputs; more boxes, that of the weights. */
    const int64_t threads = simd_threads_for(convolution->step, job->work.cycles);
    for (int64_t items;
         (items = job->boxes * job->cut.panel_groups) < 3 * threads && items % threads != 0;) {
        if (job->cut.panel_groups < weights->panels && weights->columns > 2 * tiles) {
            job->cut.panel_groups++;
        } else if (tiles > 8) {
            tiles -= ebb_divide_up(tiles, 8);
            cut_into_boxes(job, tiles);
        } else {
            break;
        }
    }
    job->work.count = job->boxes * job->cut.panel_groups;
    job->work.slot_floats = job->slot.floats;
    return true;
}

bool simd_winograd_plan(const simd_convolution *convolution, simd_winograd *out_plan) {
    return plan(convolution, out_plan) &&
           out_plan->least_bytes <= convolution->step->workspace_bytes;
}

void simd_winograd_measure(const simd_convolution *convolution, ebb_needs *needs) {
    const uint64_t limit = convolution->step->workspace_bytes;
    simd_winograd job;
    if (plan(convolution, &job) && (limit == 0 || job.least_bytes <= limit)) {
        ebb_needs own;
        simd_work_measure(convolution->step, &job.work, 0, &own);
        const int64_t least =
            ebb_max((int64_t)job.least_bytes, (int64_t)needs->least_workspace_bytes);
        needs->preferred_workspace_bytes = ebb_max((int64_t)own.preferred_workspace_bytes, least);
    }
}
