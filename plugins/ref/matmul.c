/* MatMul, Gemm and FusedMatMul. */
#include "plugins/ref/epilogue.h"
#include "plugins/ref/product.h"

typedef struct matrix {
    const ebb_operand *operand;
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;
    ebb_walk batches; /* over the output's batches; `from` leads to the matrix for each */
} matrix;

typedef struct multiplication {
    matrix left;
    matrix right;
    ref_epilogue epilogue;
    int64_t bias_strides[2];
    /* Gemm's, if either scales. Then the bias is `scaled_bias`, and not the epilogue's. */
    bool scales;
    double alpha;
    double beta;
    const ebb_operand *scaled_bias;
    ref_product product;
} multiplication;

static void read_matrix(const matrix *from, const ref_panel *panel) {
    ebb_cursor batch;
    ebb_cursor_seek(&from->batches, panel->batch, &batch);
    int64_t offset = batch.from + panel->rows.first * from->row_stride +
                     panel->columns.first * from->column_stride;
    ref_convert_rows(panel->span, panel->pitch,
                     ref_span_of(from->operand, offset, from->column_stride), from->row_stride,
                     panel->rows.count, panel->columns.count);
}

static void read_left(const void *job, const ref_panel *panel) {
    read_matrix(&((const multiplication *)job)->left, panel);
}

static void read_right(const void *job, const ref_panel *panel) {
    read_matrix(&((const multiplication *)job)->right, panel);
}

static void scale_sums(const multiplication *job, double *sums, int64_t count, ref_place bias) {
    double terms[REF_BLOCK];
    if (job->scaled_bias) {
        ref_load_reals(terms, ref_span_of(job->scaled_bias, bias.offset, bias.stride), count);
    }
    for (int64_t i = 0; i < count; i++) {
        sums[i] = job->alpha * sums[i] + (job->scaled_bias ? job->beta * terms[i] : 0);
    }
}

static void write_result(const void *source, const ref_panel *panel) {
    const multiplication *job = source;
    int64_t column = panel->columns.first;
    for (int64_t i = 0; i < panel->rows.count; i++) {
        int64_t row = panel->rows.first + i;
        ref_span sums = ref_shift(panel->span, i * panel->pitch);
        ref_place bias = {row * job->bias_strides[0] + column * job->bias_strides[1],
                          job->bias_strides[1]};
        if (job->scales) {
            scale_sums(job, sums.data, panel->columns.count, bias);
        }
        int64_t offset = (panel->batch * job->product.rows + row) * job->product.columns + column;
        ref_finish(&job->epilogue, sums, panel->columns.count, bias, (ref_place){offset, 1});
    }
}

/* A vector is a single row, unless it is transposed. */
static void describe_matrix(const ebb_operand *operand, bool transposed, const ebb_operand *batches,
                            matrix *out_matrix) {
    int64_t rows = operand->rank > 1 ? operand->dims[operand->rank - 2] : 1;
    int64_t columns = operand->dims[operand->rank - 1];
    *out_matrix = transposed ? (matrix){operand, columns, rows, 1, columns, {0}}
                             : (matrix){operand, rows, columns, columns, 1, {0}};
    ref_walk_batches(batches, operand, &out_matrix->batches);
}

static void describe_scaling(const ebb_step *step, multiplication *job) {
    job->alpha = ebb_op_float(step->op, "alpha");
    job->beta = ebb_op_float(step->op, "beta");
    if (job->beta == 0) {
        job->epilogue.bias = NULL;
    }
    job->scales = job->alpha != 1 || (job->epilogue.bias && job->beta != 1);
    if (job->scales) {
        job->scaled_bias = job->epilogue.bias;
        job->epilogue.bias = NULL;
        job->product.dtype = ref_is_real(job->product.dtype) ? job->product.dtype : EBB_FLOAT64;
    }
}

static void describe(const ebb_step *step, multiplication *job) {
    const ebb_operand *a = step->inputs[0];
    const ebb_operand *b = step->inputs[1];
    const ebb_operand *output = step->outputs[0];
    ebb_operand batches = ref_batches_of(output, a, b);
    *job = (multiplication){.epilogue = ref_epilogue_of(step)};
    describe_matrix(a, ebb_op_int(step->op, "transA") != 0, &batches, &job->left);
    describe_matrix(b, ebb_op_int(step->op, "transB") || b->rank == 1, &batches, &job->right);
    job->product = (ref_product){.batches = ebb_operand_elements(&batches),
                                 .rows = job->left.rows,
                                 .columns = job->right.columns,
                                 .depth = job->left.columns,
                                 .dtype = output->dtype,
                                 .source = job,
                                 .read_left = read_left,
                                 .read_right = read_right,
                                 .write = write_result};
    /* With one matrix on the right, those on the left are one tall matrix. */
    if (b->rank <= 2) {
        job->product.rows *= job->product.batches;
        job->product.batches = 1;
    }
    if (job->epilogue.bias) {
        ebb_broadcast_strides(job->epilogue.bias, 2, job->bias_strides);
    }
    if (strcmp(step->op->name, "Gemm") == 0) {
        describe_scaling(step, job);
    }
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

const ebb_kernel ref_matmul_kernels[] = {
    {.op = "MatMul", .measure = measure_matmul, .run = run_matmul},
    {.op = "Gemm", .measure = measure_matmul, .run = run_matmul},
    {.domain = "ebb",
     .op = "FusedMatMul",
     .accept = ref_accept_activation,
     .measure = measure_matmul,
     .run = run_matmul,
     .in_place_inputs = EBB_INPUT(REF_RESIDUAL)},
    {0},
};
