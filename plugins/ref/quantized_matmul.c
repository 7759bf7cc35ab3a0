/* MatMulInteger and QLinearMatMul. Both factors are seen as lines along the axis that is summed
 * over: the rows of the left one and the columns of the right one. */
#include "plugins/ref/product.h"
#include "plugins/ref/quantized.h"

/* Where each line of a factor starts, or where its scale or zero point is. */
typedef struct line_map {
    const ebb_operand *operand; /* NULL for a parameter that is left out */
    ebb_walk batches;           /* over the output's batches; `from` leads to the first line */
    int64_t pitch;
} line_map;

typedef struct factor {
    line_map values;
    line_map scales;
    line_map zero_points;
    int64_t stride; /* along a line */
} factor;

typedef struct multiplication {
    ref_quantized_product operands;
    factor left;
    factor right;
    ebb_operand packed; /* a constant on the right, with each of its columns in a row of memory */
    ref_product product;
} multiplication;

/* One element for each line, from line `first` of that batch on. */
static ref_span locate(const line_map *map, int64_t batch, int64_t first) {
    if (!map->operand) {
        return (ref_span){0};
    }
    ebb_cursor cursor;
    ebb_cursor_seek(&map->batches, batch, &cursor);
    return ref_span_of(map->operand, cursor.from + first * map->pitch, map->pitch);
}

static void read_lines(const factor *from, const ref_panel *panel, ref_range lines, ref_range depth,
                       int64_t pitch) {
    ref_span values =
        ref_shift(locate(&from->values, panel->batch, lines.first), depth.first * from->stride);
    values.stride = from->stride;
    ref_convert_rows(ref_dense(panel->span.data, EBB_INT16), pitch, values, from->values.pitch,
                     lines.count, depth.count);
    ref_offset_lines(panel->span.data, pitch, lines.count, depth.count,
                     locate(&from->zero_points, panel->batch, lines.first), -1);
}

static void read_left(const void *source, const ref_panel *panel) {
    const multiplication *job = source;
    read_lines(&job->left, panel, panel->rows, panel->columns, panel->pitch);
}

static void read_right(const void *source, const ref_panel *panel) {
    const multiplication *job = source;
    read_lines(&job->right, panel, panel->columns, panel->rows, panel->span.stride);
}

static void write_result(const void *source, const ref_panel *panel) {
    const multiplication *job = source;
    ref_span column_scales = locate(&job->right.scales, panel->batch, panel->columns.first);
    for (int64_t i = 0; i < panel->rows.count; i++) {
        int64_t row = panel->rows.first + i;
        ref_span row_scale = locate(&job->left.scales, panel->batch, row);
        row_scale.stride = 0;
        int64_t offset =
            (panel->batch * job->product.rows + row) * job->product.columns + panel->columns.first;
        ref_store_sums(&job->operands, ref_span_of(job->operands.result.values, offset, 1),
                       ref_shift(panel->span, i * panel->pitch).data, row_scale, column_scales,
                       panel->columns.count);
    }
}

static line_map map_lines(const ebb_operand *operand, const ebb_operand *batches, int64_t pitch) {
    line_map map = {.operand = operand, .pitch = pitch};
    if (operand) {
        ref_walk_batches(batches, operand, &map.batches);
    }
    return map;
}

static line_map map_parameters(const ebb_operand *parameter, const ebb_operand *batches) {
    bool varies =
        parameter && ebb_dims_product(parameter, ref_batch_rank(parameter), parameter->rank) > 1;
    return map_lines(parameter, batches, varies);
}

static factor describe_factor(ref_quantized operands, const ebb_operand *batches, int64_t pitch,
                              int64_t stride) {
    return (factor){map_lines(operands.values, batches, pitch),
                    map_parameters(operands.scale, batches),
                    map_parameters(operands.zero_point, batches), stride};
}

static void describe(const ebb_step *step, multiplication *job) {
    job->operands = ref_quantized_operands(step);
    const ebb_operand *a = job->operands.left.values;
    const ebb_operand *b = job->operands.right.values;
    ebb_operand batches = ref_batches_of(step->outputs[0], a, b);
    ref_product *product = &job->product;
    *product = (ref_product){.batches = ebb_operand_elements(&batches),
                             .rows = a->rank > 1 ? a->dims[a->rank - 2] : 1,
                             .columns = b->rank > 1 ? b->dims[b->rank - 1] : 1,
                             .depth = a->dims[a->rank - 1],
                             .quantized = true,
                             .source = job,
                             .read_left = read_left,
                             .read_right = read_right,
                             .write = write_result};
    job->left = describe_factor(job->operands.left, &batches, product->depth, 1);
    job->right = describe_factor(job->operands.right, &batches, 1, product->columns);
    if (step->instance) {
        job->packed = *b;
        job->packed.data = step->instance;
        job->right.values.operand = &job->packed;
        job->right.values.pitch = product->depth;
        job->right.stride = 1;
    }
    /* With one matrix on the right, those on the left are one tall matrix. */
    if (b->rank <= 2 && ebb_length_of(job->operands.left.scale) <= 1 &&
        ebb_length_of(job->operands.left.zero_point) <= 1) {
        product->rows *= product->batches;
        product->batches = 1;
    }
}

static ebb_status pack_columns(const ebb_step *step, ebb_allocator *allocator,
                               ebb_created *out_created, ebb_error *error) {
    enum { BAND = 64 }; /* of rows, which stay in the cache from one column to the next */
    const ebb_operand *b = ref_quantized_operands(step).right.values;
    if (!b->constant || b->rank != 2 || ebb_operand_elements(b) == 0) {
        return EBB_OK;
    }
    int64_t depth = b->dims[0];
    int64_t columns = b->dims[1];
    char *packed = allocator->allocate(allocator, depth * columns, error);
    if (!packed) {
        return EBB_ERROR_MEMORY;
    }
    for (int64_t row = 0; row < depth; row += BAND) {
        ref_convert_rows(ref_dense(packed + row, b->dtype), depth,
                         ref_span_of(b, row * columns, columns), 1, columns,
                         ebb_min(BAND, depth - row));
    }
    out_created->instance = packed;
    out_created->packed_inputs = EBB_INPUT(b == step->inputs[1] ? 1 : 3);
    return EBB_OK;
}

static ebb_status measure_matmul(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    multiplication job;
    describe(step, &job);
    ref_product_measure(step, &job.product, out_needs);
    return EBB_OK;
}

static ebb_status run_matmul(const ebb_step *step, ebb_error *error) {
    (void)error;
    multiplication job;
    describe(step, &job);
    ref_product_run(step, &job.product);
    return EBB_OK;
}

const ebb_kernel ref_quantized_matmul_kernels[] = {
    {.op = "MatMulInteger", .create = pack_columns, .measure = measure_matmul, .run = run_matmul},
    {.op = "QLinearMatMul", .create = pack_columns, .measure = measure_matmul, .run = run_matmul},
    {0},
};
