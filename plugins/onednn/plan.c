#include "plugins/onednn/plan.h"

/* The work that repays waking a worker, and that of moving one element, in multiply-adds. */
static const double lane_work = 1 << 19;
static const double element_work = 8;

/* oneDNN's kernels keep offsets in 32 bits. */
static const double most_band_bytes = 1 << 30;

static const onednn_axis unit_axis = {1, 1, 1, 1, 1, 0};

void onednn_plan_rows(onednn_plan *plan, int64_t rows, int64_t input_channels, int64_t channels) {
    *plan = (onednn_plan){.recipe = {.groups = 1, .input_channels = input_channels},
                          .axes = {unit_axis, unit_axis, unit_axis},
                          .image_count = 1,
                          .channels = channels,
                          .panel_channels = channels,
                          .steps = {1, 1, 1}};
    plan->axes[ONEDNN_WIDTH].input = rows;
    plan->axes[ONEDNN_WIDTH].output = rows;
}

void onednn_plan_window(onednn_plan *plan, const ebb_step *step) {
    const ebb_window *window = step->window;
    const int64_t *from = step->inputs[0]->dims;
    const int64_t *to = step->outputs[0]->dims;
    onednn_plan_rows(plan, 1, from[1], to[1]);
    plan->image_count = to[0];
    plan->recipe.rank = window->rank == 3 ? 3 : 2;
    for (int32_t i = 0; i < window->rank; i++) {
        plan->axes[ONEDNN_AXES - window->rank + i] =
            (onednn_axis){.input = from[2 + i],
                          .output = to[2 + i],
                          .kernel = window->kernel[i],
                          .stride = window->strides[i],
                          .dilation = window->kernel[i] > 1 ? window->dilations[i] : 1,
                          .pad = window->pads_begin[i]};
    }
}

/* Of one image's input and output together. */
static double image_elements(const onednn_plan *plan) {
    double inputs = (double)plan->recipe.input_channels;
    double outputs = (double)plan->panel_channels;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        inputs *= (double)plan->axes[i].input;
        outputs *= (double)plan->axes[i].output;
    }
    return inputs + outputs;
}

static bool has_size(const onednn_axis *axis) {
    return axis->input != 1 || axis->output != 1 || axis->kernel != 1 || axis->pad != 0;
}

void onednn_plan_lanes(onednn_plan *plan, const ebb_step *step, double work) {
    while (plan->recipe.cut < ONEDNN_WIDTH && !has_size(&plan->axes[plan->recipe.cut])) {
        plan->axes[plan->recipe.cut++] = unit_axis;
    }
    double moved = (double)plan->image_count * image_elements(plan);
    double lanes = (work + moved * element_work) / lane_work;
    plan->lane_count = lanes < step->worker_count ? (int64_t)lanes : step->worker_count;
    plan->lane_count = ebb_max(plan->lane_count, 1);
}

int64_t onednn_rows_within(const onednn_plan *plan, double bytes) {
    int64_t rows = plan->axes[plan->recipe.cut].output;
    double share = bytes / (image_elements(plan) * sizeof(float));
    return share >= 1 ? rows : ebb_max((int64_t)(share * (double)rows), 1);
}

static int64_t panel_count(const onednn_plan *plan) {
    return ebb_divide_up(plan->channels, plan->panel_channels);
}

int64_t onednn_job_count(const onednn_plan *plan) {
    return panel_count(plan) * plan->image_count * plan->band_count;
}

/* Whether the busiest lane has less than a sixteenth more jobs than the mean. */
static bool is_balanced(const onednn_plan *plan) {
    int64_t jobs = onednn_job_count(plan);
    int64_t idle = (plan->lane_count - jobs % plan->lane_count) % plan->lane_count;
    return idle * 16 <= jobs;
}

static void count_bands(onednn_plan *plan, int64_t most_rows) {
    const onednn_axis *axis = &plan->axes[plan->recipe.cut];
    /* Only the first band and the last may meet padding, which bounds the kinds of piece. */
    int64_t padding = plan->staged ? 0 : ebb_max(axis->pad, onednn_overhang(axis));
    int64_t least_rows = ebb_max(ebb_divide_up(padding, axis->stride), 1);
    int64_t most_bands = ebb_max(axis->output / least_rows, 1);
    if (plan->recipe.flags & ONEDNN_TRANSPOSES_SOURCE) {
        most_bands = 1; /* its rows are not dense */
    }
    if (plan->fixed_rows > 0) {
        most_rows = plan->fixed_rows;
        most_bands = ebb_divide_up(axis->output, most_rows);
    }
    most_rows = ebb_min(most_rows, onednn_rows_within(plan, most_band_bytes));
    plan->band_count = ebb_min(ebb_divide_up(axis->output, most_rows), most_bands);
    while (plan->band_count < most_bands && !is_balanced(plan)) {
        plan->band_count++;
    }
    plan->lane_count = ebb_min(plan->lane_count, onednn_job_count(plan));
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* Leaves out of a staged axis the positions that no tap reads. Returns the step between the rest.
 */
static int64_t stage_axis(onednn_axis *axis) {
    int64_t stride = axis->output > 1 ? axis->stride : 0;
    int64_t dilation = axis->kernel > 1 ? axis->dilation : 0;
    int64_t step = ebb_max(greatest_common_divisor(stride, dilation), 1);
    axis->stride = ebb_max(stride / step, 1);
    axis->dilation = ebb_max(dilation / step, 1);
    axis->pad = 0;
    axis->input = onednn_reach(axis);
    return step;
}

static int64_t covered_rows(const onednn_plan *plan) {
    return plan->fixed_rows > 0 ? plan->fixed_rows * plan->band_count
                                : plan->axes[plan->recipe.cut].output;
}

/* The band's start when the rows are spread as evenly as can be. The longer bands are spread too,
 * so that any run of bands is a fair share. */
static int64_t band_start(const onednn_plan *plan, int64_t band) {
    int64_t count = plan->band_count;
    int64_t rows = covered_rows(plan);
    return rows / count * band + (int64_t)((uint64_t)(rows % count) * band / count);
}

static onednn_job band_at(const onednn_plan *plan, int64_t band) {
    const onednn_axis *whole = &plan->axes[plan->recipe.cut];
    onednn_job job = {.first_output = band_start(plan, band)};
    onednn_axis axis = plan->recipe.axes[plan->recipe.cut];
    axis.output = band_start(plan, band + 1) - job.first_output;
    job.first_input = job.first_output * whole->stride - whole->pad;
    job.piece = (onednn_piece){.input = onednn_reach(&axis), .output = axis.output};
    if (!plan->staged) {
        int64_t end = ebb_min(job.first_input + job.piece.input, whole->input);
        job.piece.pad = ebb_max(-job.first_input, 0);
        job.first_input += job.piece.pad;
        job.piece.input = end - job.first_input;
    }
    return job;
}

onednn_job onednn_job_at(const onednn_plan *plan, int64_t index) {
    onednn_job job = band_at(plan, index % plan->band_count);
    index /= plan->band_count;
    job.image = index % plan->image_count;
    job.first_channel = index / plan->image_count * plan->panel_channels;
    job.piece.channels = ebb_min(plan->panel_channels, plan->channels - job.first_channel);
    return job;
}

int32_t onednn_find_piece(const onednn_recipe *recipe, const onednn_piece *piece) {
    int32_t at = 0;
    while (at < recipe->piece_count && memcmp(&recipe->pieces[at], piece, sizeof *piece) != 0) {
        at++;
    }
    return at;
}

static void add_piece(onednn_recipe *recipe, const onednn_piece *piece) {
    if (onednn_find_piece(recipe, piece) == recipe->piece_count) {
        recipe->pieces[recipe->piece_count++] = *piece;
    }
}

void onednn_plan_bands(onednn_plan *plan, int64_t most_rows) {
    onednn_recipe *recipe = &plan->recipe;
    count_bands(plan, most_rows);
    memcpy(recipe->axes, plan->axes, sizeof recipe->axes);
    onednn_axis *cut = &recipe->axes[recipe->cut];
    cut->output = ebb_divide_up(covered_rows(plan), plan->band_count);
    for (int i = 0; i < ONEDNN_AXES && plan->staged; i++) {
        plan->steps[i] = stage_axis(&recipe->axes[i]);
    }
    cut->input = cut->output = cut->pad = 0; /* the pieces have these */

    int64_t last_panel = plan->channels - (panel_count(plan) - 1) * plan->panel_channels;
    for (int64_t band = 0; band < plan->band_count && recipe->operation != ONEDNN_NOTHING; band++) {
        onednn_piece piece = band_at(plan, band).piece;
        piece.channels = plan->panel_channels;
        add_piece(recipe, &piece);
        piece.channels = last_panel;
        add_piece(recipe, &piece);
    }
}

int64_t onednn_input_offset(const onednn_plan *plan, const onednn_job *job) {
    int64_t offset = job->image;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        offset = offset * plan->axes[i].input + (i == plan->recipe.cut ? job->first_input : 0);
    }
    return offset * plan->recipe.input_channels;
}

int64_t onednn_output_offset(const onednn_plan *plan, const onednn_job *job) {
    int64_t offset = job->image;
    for (int i = 0; i < ONEDNN_AXES; i++) {
        offset = offset * plan->axes[i].output + (i == plan->recipe.cut ? job->first_output : 0);
    }
    return offset * plan->channels;
}

int64_t onednn_output_pixels(const onednn_plan *plan, const onednn_job *job) {
    int64_t pixels = job->piece.output;
    for (int i = plan->recipe.cut + 1; i < ONEDNN_AXES; i++) {
        pixels *= plan->axes[i].output;
    }
    return pixels;
}
