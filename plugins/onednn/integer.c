/* Cuts an integer layer's step into tiles, and spreads them over the workers. They need no
 * primitive, so nothing is kept for a shape. */
#include "plugins/onednn/backend.h"
#include "plugins/onednn/integer_tile.h"
#include "plugins/onednn/kernel.h"

typedef struct product {
    const ebb_step *step;
    onednn_integer_operands operands;
    int64_t rows;
    int64_t band_rows;
    int64_t panel_columns;
    int64_t panel_count; /* in one group */
    int64_t job_count;
    int64_t lane_count;
    int64_t rows_bytes; /* a lane's three buffers, any of which may be empty */
    int64_t clipped_bytes;
    int64_t sums_bytes;
    atomic_int status;
} product;

static int64_t round_up(int64_t value, int64_t multiple) {
    return ebb_divide_up(value, multiple) * multiple;
}

static int64_t lane_bytes(const product *plan) {
    return plan->rows_bytes + plan->clipped_bytes + plan->sums_bytes;
}

/* oneDNN copies both factors of each tile, so lanes share out the longer side. */
static void plan_tiles(const onednn_integer_layer *layer, product *plan) {
    enum { MOST_ROWS = 256, LEAST_ROWS = 16, BAND_BYTES = 1 << 20, COLUMN_MULTIPLE = 16 };
    const bool by_rows = plan->rows >= layer->columns || layer->depthwise;
    const int64_t panels = round_up(ebb_divide_up(layer->columns, ONEDNN_MOST_TILE_COLUMNS),
                                    by_rows ? 1 : plan->lane_count);
    plan->panel_columns =
        ebb_min(round_up(ebb_divide_up(layer->columns, panels), COLUMN_MULTIPLE), layer->columns);
    plan->panel_count = ebb_divide_up(layer->columns, plan->panel_columns);

    const int64_t fitting = BAND_BYTES / onednn_row_bytes(layer, plan->panel_columns);
    const int64_t most_rows =
        ebb_min(ebb_max(fitting, layer->depthwise ? 1 : LEAST_ROWS), MOST_ROWS);
    const int64_t bands =
        round_up(ebb_divide_up(plan->rows, most_rows), by_rows ? plan->lane_count : 1);
    plan->band_rows = ebb_divide_up(plan->rows, bands);
    plan->job_count =
        ebb_divide_up(plan->rows, plan->band_rows) * plan->panel_count * layer->groups;
}

/* The output is not empty. */
static void plan_jobs(const ebb_step *step, product *out_plan) {
    static const double lane_work = 1 << 20; /* multiply-adds that repay waking a worker */
    enum { ALIGNMENT = 64 };
    const onednn_integer_layer *layer = step->instance;
    const int64_t elements = ebb_operand_elements(step->outputs[0]);
    const double lanes = (double)elements * (double)layer->depth / lane_work;
    *out_plan = (product){.step = step,
                          .operands = onednn_integer_operands_of(step),
                          .rows = elements / (layer->groups * layer->columns),
                          .lane_count = lanes < step->worker_count ? ebb_max((int64_t)lanes, 1)
                                                                   : step->worker_count,
                          .status = dnnl_success};
    plan_tiles(layer, out_plan);
    out_plan->lane_count = ebb_min(out_plan->lane_count, out_plan->job_count);

    const int64_t rows = out_plan->band_rows;
    const int64_t columns = out_plan->panel_columns;
    const int64_t band_bytes = round_up(rows * onednn_row_bytes(layer, columns), ALIGNMENT);
    out_plan->rows_bytes = onednn_input_has_rows(step) ? 0 : band_bytes;
    out_plan->clipped_bytes = layer->may_saturate ? band_bytes : 0;
    if (out_plan->operands.result.scale) {
        out_plan->sums_bytes = round_up(rows * columns * (int64_t)sizeof(int32_t), ALIGNMENT);
    }
}

static onednn_tile tile_at(const product *plan, int64_t job) {
    const onednn_integer_layer *layer = plan->step->instance;
    onednn_tile tile = {.layer = layer,
                        .operands = &plan->operands,
                        .group = job / plan->panel_count % layer->groups,
                        .first_row = job / plan->panel_count / layer->groups * plan->band_rows,
                        .first_column = job % plan->panel_count * plan->panel_columns};
    tile.rows = ebb_min(plan->band_rows, plan->rows - tile.first_row);
    tile.columns = ebb_min(plan->panel_columns, layer->columns - tile.first_column);
    return tile;
}

/* One of a lane's buffers. If all are empty there is no workspace. */
static void *buffer_at(const product *plan, int64_t lane, int64_t offset) {
    char *workspace = plan->step->workspace;
    return workspace ? workspace + lane * lane_bytes(plan) + offset : NULL;
}

static dnnl_status_t run_job(const product *plan, int64_t lane, int64_t job) {
    const onednn_quantized *result = &plan->operands.result;
    onednn_tile tile = tile_at(plan, job);
    if (result->scale) {
        tile.sums_pitch = tile.columns;
        tile.sums = buffer_at(plan, lane, plan->rows_bytes + plan->clipped_bytes);
    } else {
        tile.sums_pitch = tile.layer->groups * tile.layer->columns;
        tile.sums = (int32_t *)result->values->data + tile.first_row * tile.sums_pitch +
                    onednn_tile_channel(&tile);
    }
    tile.left = onednn_gather_rows(plan->step, &tile, buffer_at(plan, lane, 0));
    dnnl_status_t status = onednn_sum_tile(&tile, buffer_at(plan, lane, plan->rows_bytes));
    if (status == dnnl_success && result->scale) {
        onednn_requantize(&tile);
    }
    return status;
}

static void run_lane(void *argument, int64_t lane, uint32_t worker) {
    (void)worker;
    product *plan = argument;
    const int64_t end = plan->job_count * (lane + 1) / plan->lane_count;
    dnnl_status_t status = dnnl_success;
    int team_size = onednn_begin_serial();
    for (int64_t job = plan->job_count * lane / plan->lane_count;
         job < end && status == dnnl_success; job++) {
        status = run_job(plan, lane, job);
    }
    onednn_end_serial(team_size);
    if (status != dnnl_success) {
        atomic_store(&plan->status, status);
    }
}

static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    if (ebb_operand_elements(step->outputs[0]) > 0) {
        product plan;
        plan_jobs(step, &plan);
        out_needs->least_workspace_bytes = lane_bytes(&plan);
        out_needs->preferred_workspace_bytes = lane_bytes(&plan) * plan.lane_count;
    }
    return EBB_OK;
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    product plan;
    plan_jobs(step, &plan);
    if (lane_bytes(&plan) > 0) {
        int64_t affordable = (int64_t)step->workspace_bytes / lane_bytes(&plan);
        plan.lane_count = ebb_min(plan.lane_count, affordable);
    }
    step->host->parallel_for(step->host, plan.lane_count, run_lane, &plan);
    dnnl_status_t status = atomic_load(&plan.status);
    return status == dnnl_success ? EBB_OK
                                  : onednn_fail(step->host, status, "multiply integers", error);
}

ebb_kernel onednn_integer_kernel(const char *op, uint32_t layouts) {
    return (ebb_kernel){.struct_size = sizeof(ebb_kernel),
                        .domain = "",
                        .op = op,
                        .layouts = layouts,
                        .accept = onednn_integer_layer_accept,
                        .create = onednn_integer_layer_create,
                        .measure = measure,
                        .run = run};
}
