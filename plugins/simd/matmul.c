/* MatMul, Gemm and FusedMatMul. A constant matrix on the right is packed at load; any other is
 * packed by each task, a block of a panel at a time. */
#include "plugins/common/walk.h"
#include "plugins/simd/layer.h"
#include "plugins/simd/parallel.h"
#include "plugins/simd/product.h"

/* An operand's last two axes, as the product sees them. */
typedef struct side {
    const float *data;
    int64_t rows;
    int64_t columns;
    ptrdiff_t row_pitch;
    ptrdiff_t column_pitch;
} side;

typedef struct multiplication {
    side left;
    side right;
    ebb_walk batches; /* `to` leads to the left matrix of each, and `from` to the right */
    float alpha;
    simd_matrix packed;
    int64_t panel_width; /* if tasks do the packing */
    simd_destination to;
    side addend; /* Gemm's C, when that is more than a bias */
    float beta;
    simd_cut cut;
    int64_t row_blocks;
    int64_t blocks; /* of all batches */
    simd_work work;
} multiplication;

static bool is_gemm(const ebb_step *step) {
    return strcmp(step->op->name, "Gemm") == 0;
}

/* A vector is a single row, unless it is transposed. */
static side side_of(const ebb_operand *operand, bool transposed) {
    const int64_t rows = operand->rank > 1 ? operand->dims[operand->rank - 2] : 1;
    const int64_t columns = operand->dims[operand->rank - 1];
    return transposed ? (side){operand->data, columns, rows, 1, columns}
                      : (side){operand->data, rows, columns, columns, 1};
}

static side right_side(const ebb_step *step) {
    const ebb_operand *right = step->inputs[SIMD_WEIGHTS];
    return side_of(right, right->rank == 1 || ebb_op_int(step->op, "transB"));
}

static void pack(const simd_matrix *matrix, const side *right, ptrdiff_t offset, float alpha) {
    simd_unpacked from = simd_unpacked_of(
        right->data + offset, simd_plain_depth(right->rows, right->row_pitch), right->column_pitch);
    from.factor = alpha;
    simd_pack(matrix, &from);
}

static float alpha_of(const ebb_step *step) {
    return is_gemm(step) ? ebb_op_float(step->op, "alpha") : 1;
}

static int32_t accept_matmul(const ebb_step *step) {
    return simd_layer_accept(step);
}

static ebb_status create_matmul(const ebb_step *step, ebb_allocator *allocator,
                                ebb_created *out_created, ebb_error *error) {
    const ebb_operand *weights = step->inputs[SIMD_WEIGHTS];
    const bool packs = ebb_is_packable(weights) && weights->rank > 0 && weights->rank <= 2;
    const side right = packs ? right_side(step) : (side){0};
    const simd_matrix shape = simd_matrix_of(simd_routines_of(step), right.rows, 1, right.columns);
    const simd_layer *layer = simd_layer_create(step, shape, packs, allocator, out_created, error);
    if (layer && packs) {
        pack(&layer->weights, &right, 0, alpha_of(step));
    }
    return layer ? EBB_OK : EBB_ERROR_MEMORY;
}

static void start_from_addend(const multiplication *job, simd_range rows, simd_range columns,
                              simd_destination *to) {
    const side *addend = &job->addend;
    for (int64_t i = 0; i < rows.count; i++) {
        const float *row = addend->data + (rows.first + i) * addend->row_pitch;
        for (int64_t j = 0; j < columns.count; j++) {
            to->out[i * to->pitch + j] =
                job->beta * row[(columns.first + j) * addend->column_pitch];
        }
    }
    to->addend = to->out;
}

/* For one panel, whose first element is that far into the right-hand operand. */
static void pack_and_multiply(const multiplication *job, simd_product product, ptrdiff_t offset,
                              int64_t width, float *slot) {
    const ebb_activation *activation = product.to.activation;
    const float *left = product.left;
    int64_t done = 0;
    do {
        side right = job->right;
        right.rows = ebb_min(job->packed.block_depth, right.rows - done);
        simd_matrix panel = simd_matrix_of(job->packed.routines, right.rows, 1, width);
        panel.data = slot;
        if (right.rows > 0) {
            pack(&panel, &right, offset + done * right.row_pitch, job->alpha);
        }
        product.left = left + done * job->left.column_pitch;
        product.right = &panel;
        product.panels = (simd_range){0, 1};
        done += right.rows;
        product.to.activation = done == job->right.rows ? activation : NULL;
        simd_multiply(&product);
        product.to = (simd_destination){product.to.out, product.to.pitch, .addend = product.to.out};
    } while (done < job->right.rows);
}

static void multiply_block(const void *argument, int64_t item, float *slot) {
    const multiplication *job = argument;
    const simd_task task = simd_task_of(&job->cut, &job->packed, job->blocks, item);
    const int64_t batch = task.block / job->row_blocks;
    const simd_range rows =
        simd_part(job->left.rows, job->row_blocks, task.block % job->row_blocks);
    const simd_range columns = simd_panel_columns(&job->packed, task.panels);
    ebb_cursor at;
    ebb_cursor_seek(&job->batches, batch, &at);
    ptrdiff_t row_offsets[SIMD_MOST_ROWS];
    simd_spaced_offsets(rows.count, job->left.row_pitch, row_offsets);
    simd_product product = {
        .left = job->left.data + (job->left.columns ? at.to + rows.first * job->left.row_pitch : 0),
        .rows = rows.count,
        .row_offsets = row_offsets,
        .depth = simd_plain_depth(job->left.columns, job->left.column_pitch),
        .right = &job->packed,
        .panels = task.panels,
        .to = simd_destination_at(&job->to, batch * job->left.rows + rows.first, columns.first)};
    if (job->addend.data) {
        start_from_addend(job, rows, columns, &product.to);
    }
    if (job->packed.data) {
        simd_multiply(&product);
        return;
    }
    const simd_destination to = product.to;
    for (int64_t i = 0; i < task.panels.count; i++) {
        const simd_range own =
            simd_panel_columns(&job->packed, (simd_range){task.panels.first + i, 1});
        product.to = simd_destination_at(&to, 0, own.first - columns.first);
        pack_and_multiply(job, product, at.from + own.first * job->right.column_pitch, own.count,
                          slot);
    }
}

/* With one matrix on the right, those on the left are one tall matrix. */
static void describe_batches(const ebb_operand *a, const ebb_operand *b, multiplication *job) {
    if (b->rank <= 2) {
        job->left.rows *= ebb_dims_product(a, 0, a->rank - 2);
        return;
    }
    int64_t a_pitch = job->left.rows * job->left.columns;
    int64_t b_pitch = job->right.rows * job->right.columns;
    for (int32_t back = 3; back <= a->rank || back <= b->rank; back++) {
        const int64_t a_size = back <= a->rank ? a->dims[a->rank - back] : 1;
        const int64_t b_size = back <= b->rank ? b->dims[b->rank - back] : 1;
        ebb_walk_add(&job->batches, a_size == 1 ? b_size : a_size, a_size == 1 ? 0 : a_pitch,
                     b_size == 1 ? 0 : b_pitch);
        a_pitch *= a_size;
        b_pitch *= b_size;
    }
}

static void describe_addend(const ebb_step *step, multiplication *job) {
    const ebb_operand *addend = ebb_input_of(step, SIMD_BIAS);
    job->beta = ebb_op_float(step->op, "beta");
    job->to.bias = NULL;
    if (addend && job->beta != 0) {
        int64_t pitches[2];
        ebb_broadcast_strides(addend, 2, pitches);
        if (job->beta == 1 && pitches[0] == 0 && pitches[1] == 1) {
            job->to.bias = addend->data;
        } else {
            job->addend = (side){addend->data, 0, 0, pitches[0], pitches[1]};
        }
    }
}

static void describe(const ebb_step *step, multiplication *job) {
    const simd_layer *layer = step->instance;
    *job = (multiplication){
        .left = side_of(step->inputs[SIMD_DATA], ebb_op_int(step->op, "transA") != 0),
        .right = right_side(step),
        .alpha = alpha_of(step),
        .packed = layer->weights};
    if (ebb_operand_elements(step->outputs[0]) == 0) {
        return;
    }
    job->to = simd_layer_destination(step, job->right.columns);
    describe_batches(step->inputs[SIMD_DATA], step->inputs[SIMD_WEIGHTS], job);
    if (is_gemm(step)) {
        describe_addend(step, job);
    }
    if (!job->packed.data) {
        job->packed =
            simd_matrix_of(simd_routines_of(step), job->right.rows, 1, job->right.columns);
        job->panel_width =
            simd_whole_lines(simd_panel_columns(&job->packed, (simd_range){0, 1}).count);
        const int64_t depth = ebb_clamp(job->packed.depth, 1, job->packed.block_depth);
        const int64_t budget = simd_slot_budget(step, 1, depth * job->panel_width);
        job->packed.block_depth = ebb_max(budget / job->panel_width, 1);
        job->work.slot_floats = job->packed.block_depth * job->panel_width;
    }
    const int64_t batches = ebb_walk_elements(&job->batches);
    /* Even one row has to read all the weights, which takes as long as a few rows' sums. */
    job->work.cycles = simd_product_cycles(&job->packed, batches * ebb_max(job->left.rows, 8));
    const simd_cut cut = simd_cut_product(&job->packed, job->left.rows, batches,
                                          simd_threads_for(step, job->work.cycles));
    job->cut = cut;
    job->row_blocks = ebb_divide_up(job->left.rows, cut.most_rows);
    job->blocks = batches * job->row_blocks;
    job->work.count = job->blocks * job->cut.panel_groups;
    job->work.multiplies = true;
    job->work.run = multiply_block;
}

static ebb_status measure_matmul(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    multiplication job;
    describe(step, &job);
    simd_work_measure(step, &job.work, job.panel_width, out_needs);
    return EBB_OK;
}

static ebb_status run_matmul(const ebb_step *step, ebb_error *error) {
    (void)error;
    multiplication job;
    describe(step, &job);
    simd_work_run(step, &job.work, &job);
    return EBB_OK;
}

#define MATMUL                                                                                     \
    .accept = accept_matmul, .create = create_matmul, .measure = measure_matmul, .run = run_matmul

const ebb_kernel simd_matmul_kernels[] = {
    {.op = "MatMul", MATMUL},
    {.op = "Gemm", MATMUL},
    {.domain = "ebb", .op = "FusedMatMul", MATMUL, .in_place_inputs = EBB_INPUT(SIMD_RESIDUAL)},
    {0},
};
