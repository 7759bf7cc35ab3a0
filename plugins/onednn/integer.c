/* MatMulInteger with a constant on the right, on oneDNN's product of unsigned and signed bytes.
 * That needs no primitive, so nothing is kept for a shape. The zero points come off afterwards:
 *     sum (a - za)(b - zb) = sum a b - za (sum b - depth zb) - zb sum a */
#include "plugins/onednn/backend.h"
#include "plugins/onednn/kernel.h"

enum { A, B, A_ZERO_POINT, B_ZERO_POINT };
enum { MOST_DEPTH = 1 << 16 }; /* at which oneDNN's own sums still fit in int32 */
enum { BAND_ROWS = 256, MOST_PANEL_COLUMNS = 1024, COLUMN_MULTIPLE = 16 };

/* Flipping the top bit of a byte moves it to the other type's range, and its zero point with it. */
enum { FLIP = 0x80 };

typedef struct weights {
    int64_t depth;
    int64_t columns;
    int8_t *values;
    int32_t *column_sums;
    bool needs_halves;
} weights;

typedef struct product {
    const ebb_step *step;
    const weights *right;
    int64_t rows;
    int64_t panel_columns;
    int64_t panel_count;
    int64_t job_count;
    int64_t lane_count;
    uint64_t lane_bytes;
    atomic_int status;
} product;

static uint8_t as_unsigned(const ebb_operand *operand, uint8_t byte) {
    return operand->dtype == EBB_INT8 ? byte ^ FLIP : byte;
}

static int32_t as_signed(const ebb_operand *operand, uint8_t byte) {
    return as_unsigned(operand, byte) - FLIP;
}

/* ---- Loading ---- */

static int32_t accept(const ebb_step *step) {
    const ebb_operand *b = step->inputs[B];
    const ebb_operand *zero_point = step->inputs[A_ZERO_POINT];
    bool single = !zero_point || zero_point->rank >= 0;
    for (int32_t axis = 0; zero_point && axis < zero_point->rank; axis++) {
        single = single && zero_point->dims[axis] == 1;
    }
    return single && b->constant && b->rank == 2 && b->dims[0] > 0 && b->dims[0] <= MOST_DEPTH &&
           b->dims[1] > 0 && ebb_operand_elements(b) <= INT32_MAX;
}

/* Without VNNI, oneDNN adds pairs of products in 16 bits, and saturates. No pair can get there if
 * the weights keep to 7 bits, as quantisers offer, or if the other factors are at most 128. */
static bool may_saturate(int32_t largest_weight) {
    const unsigned vnni = dnnl_cpu_isa_avx512_core_vnni;
    return 2 * UINT8_MAX * largest_weight > INT16_MAX &&
           (dnnl_get_effective_cpu_isa() & vnni) != vnni;
}

static ebb_status create(const ebb_step *step, ebb_allocator *allocator, ebb_created *out_created,
                         ebb_error *error) {
    const ebb_operand b = *step->inputs[B];
    const int64_t depth = b.dims[0];
    const int64_t columns = b.dims[1];
    weights *packed =
        allocator->allocate(allocator, sizeof *packed + columns * (sizeof(int32_t) + depth), error);
    if (!packed) {
        return EBB_ERROR_MEMORY;
    }
    int32_t *sums = (int32_t *)(packed + 1);
    int8_t *values = (int8_t *)(sums + columns);
    int32_t largest = 0;
    memset(sums, 0, columns * sizeof *sums);
    for (int64_t first = 0; first < depth * columns; first += columns) {
        for (int64_t column = 0; column < columns; column++) {
            int32_t value = as_signed(&b, ((const uint8_t *)b.data)[first + column]);
            int32_t magnitude = value < 0 ? -value : value;
            values[first + column] = (int8_t)value;
            sums[column] += value;
            largest = magnitude > largest ? magnitude : largest;
        }
    }
    *packed = (weights){depth, columns, values, sums, may_saturate(largest)};
    out_created->instance = packed;
    out_created->packed_inputs = 1U << B;
    return EBB_OK;
}

/* ---- Running. A job is a band of rows by a panel of columns; its lane holds a copy of the band.
 */

static void plan_jobs(const ebb_step *step, product *out_plan) {
    static const double lane_work = 1 << 20; /* multiply-adds that repay waking a worker */
    const weights *right = step->instance;
    int64_t rows = ebb_operand_elements(step->outputs[0]) / right->columns;
    double lanes = (double)rows * (double)(right->depth * right->columns) / lane_work;
    int64_t lane_count =
        lanes < step->worker_count ? onednn_max((int64_t)lanes, 1) : step->worker_count;
    int64_t panels = lane_count * onednn_divide_up(right->columns, lane_count * MOST_PANEL_COLUMNS);
    int64_t width = onednn_divide_up(right->columns, panels * COLUMN_MULTIPLE) * COLUMN_MULTIPLE;
    *out_plan = (product){.step = step,
                          .right = right,
                          .rows = rows,
                          .panel_columns = width,
                          .panel_count = onednn_divide_up(right->columns, width),
                          .lane_bytes =
                              onednn_divide_up(onednn_min(rows, BAND_ROWS) * right->depth, 64) * 64,
                          .status = dnnl_success};
    out_plan->job_count = onednn_divide_up(rows, BAND_ROWS) * out_plan->panel_count;
    out_plan->lane_count = onednn_min(lane_count, out_plan->job_count);
}

typedef struct tile {
    int64_t rows;
    int64_t columns;
    int64_t first_column;
    const uint8_t *left;
    int32_t *sums;
} tile;

/* The left factor is taken whole, or as the sum of two halves. */
static dnnl_status_t multiply(const product *plan, const tile *part, uint8_t *band) {
    const ebb_operand a = *plan->step->inputs[A];
    const weights right = *plan->right;
    const uint8_t *left = part->left;
    const int64_t count = part->rows * right.depth;
    const int halvings = right.needs_halves;
    const int32_t no_offset = 0;
    dnnl_status_t status = dnnl_success;
    for (int half = 0; half <= halvings && status == dnnl_success; half++) {
        for (int64_t i = 0; i < count; i++) {
            band[i] = (uint8_t)((as_unsigned(&a, left[i]) + half) >> halvings);
        }
        status = dnnl_gemm_u8s8s32('N', 'N', 'F', part->rows, part->columns, right.depth, 1, band,
                                   right.depth, 0, right.values + part->first_column, right.columns,
                                   0, (float)half, part->sums, right.columns, &no_offset);
    }
    return status;
}

static uint8_t zero_point_at(const ebb_operand *zero_point, int64_t index) {
    const uint8_t *bytes = zero_point ? zero_point->data : NULL;
    return bytes ? bytes[ebb_operand_elements(zero_point) > 1 ? index : 0] : 0;
}

/* Unsigned arithmetic wraps, as the result may. */
static void remove_zero_points(const product *plan, const tile *part) {
    const ebb_operand *const *inputs = plan->step->inputs;
    const ebb_operand a = *inputs[A];
    const int64_t depth = plan->right->depth;
    const int64_t columns = part->columns;
    const uint32_t left_zero = as_unsigned(&a, zero_point_at(inputs[A_ZERO_POINT], 0));
    uint32_t right_zeros[MOST_PANEL_COLUMNS];
    uint32_t offsets[MOST_PANEL_COLUMNS];
    bool symmetric = true;
    for (int64_t i = 0; i < columns; i++) {
        int64_t column = part->first_column + i;
        right_zeros[i] = as_signed(inputs[B], zero_point_at(inputs[B_ZERO_POINT], column));
        offsets[i] =
            left_zero * (plan->right->column_sums[column] - (uint32_t)depth * right_zeros[i]);
        symmetric = symmetric && right_zeros[i] == 0;
    }
    for (int64_t row = 0; row < part->rows; row++) {
        uint32_t *sums = (uint32_t *)part->sums + row * plan->right->columns;
        uint32_t row_sum = 0;
        for (int64_t k = 0; !symmetric && k < depth; k++) {
            row_sum += as_unsigned(&a, part->left[row * depth + k]);
        }
        for (int64_t i = 0; i < columns; i++) {
            sums[i] -= offsets[i] + (symmetric ? 0 : right_zeros[i] * row_sum);
        }
    }
}

static void run_lane(void *argument, int64_t lane, uint32_t worker) {
    (void)worker;
    product *plan = argument;
    const ebb_step *step = plan->step;
    const weights *right = plan->right;
    int team_size = onednn_begin_serial();
    for (int64_t job = lane; job < plan->job_count; job += plan->lane_count) {
        int64_t row = job / plan->panel_count * BAND_ROWS;
        int64_t column = job % plan->panel_count * plan->panel_columns;
        const tile part = {onednn_min(BAND_ROWS, plan->rows - row),
                           onednn_min(plan->panel_columns, right->columns - column), column,
                           (const uint8_t *)step->inputs[A]->data + row * right->depth,
                           (int32_t *)step->outputs[0]->data + row * right->columns + column};
        dnnl_status_t status =
            multiply(plan, &part, (uint8_t *)step->workspace + lane * plan->lane_bytes);
        if (status != dnnl_success) {
            atomic_store(&plan->status, status);
            break;
        }
        remove_zero_points(plan, &part);
    }
    onednn_end_serial(team_size);
}

static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    product plan;
    plan_jobs(step, &plan);
    out_needs->least_workspace_bytes = plan.lane_bytes;
    out_needs->preferred_workspace_bytes = plan.lane_bytes * plan.lane_count;
    return EBB_OK;
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    product plan;
    plan_jobs(step, &plan);
    plan.lane_count =
        onednn_min(plan.lane_count, (int64_t)(step->workspace_bytes / plan.lane_bytes));
    step->host->parallel_for(step->host, plan.lane_count, run_lane, &plan);
    dnnl_status_t status = atomic_load(&plan.status);
    return status == dnnl_success ? EBB_OK
                                  : onednn_fail(step->host, status, "multiply integers", error);
}

const ebb_kernel onednn_integer_matmul = {.struct_size = sizeof(ebb_kernel),
                                          .domain = "",
                                          .op = "MatMulInteger",
                                          .accept = accept,
                                          .create = create,
                                          .measure = measure,
                                          .run = run};
