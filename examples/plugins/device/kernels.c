/* The card's kernels. Each takes float32 at every shape, and leaves other types to the next
 * backend. Where these compute, a real card's would launch the work on `step->stream`. */
#include "kernels.h"

#include <string.h>

/* Ebb has checked that the operands' types and shapes suit the op and each other. */
static int32_t accept_float32(const ebb_step *step) {
    return step->inputs[0]->dtype == EBB_FLOAT32;
}

/* The size of an axis, counted from the last. Those that the operand lacks have size 1. */
static int64_t size_from_end(const ebb_operand *operand, int32_t axis) {
    return axis < operand->rank ? operand->dims[operand->rank - 1 - axis] : 1;
}

/* A block is a tensor's last few axes, such as a row or a matrix; those before them broadcast.
 * Gives the index of the input's block that belongs to the output's block `index`. */
static int64_t input_block(const ebb_operand *input, int32_t input_block_rank,
                           const ebb_operand *output, int32_t output_block_rank, int64_t index) {
    int64_t block = 0;
    int64_t stride = 1;
    for (int32_t axis = 0; axis < input->rank - input_block_rank; axis++) {
        const int64_t size = size_from_end(input, input_block_rank + axis);
        block += index % size * stride;
        stride *= size;
        index /= size_from_end(output, output_block_rank + axis);
    }
    return block;
}

static ebb_status run_add(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *a = step->inputs[0];
    const ebb_operand *b = step->inputs[1];
    const ebb_operand *output = step->outputs[0];
    const int64_t a_length = size_from_end(a, 0);
    const int64_t b_length = size_from_end(b, 0);
    const int64_t length = size_from_end(output, 0);
    const int64_t rows = ebb_operand_elements(output) / length;
    for (int64_t row = 0; row < rows; row++) {
        const float *left = (const float *)a->data + input_block(a, 1, output, 1, row) * a_length;
        const float *right = (const float *)b->data + input_block(b, 1, output, 1, row) * b_length;
        float *sums = (float *)output->data + row * length;
        for (int64_t i = 0; i < length; i++) {
            sums[i] = left[a_length == 1 ? 0 : i] + right[b_length == 1 ? 0 : i];
        }
    }
    return EBB_OK;
}

/* Adds the product of two matrices to a third. */
static void add_product(const float *left, const float *right, float *sums, int64_t rows,
                        int64_t inner, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t k = 0; k < inner; k++) {
            const float factor = left[row * inner + k];
            for (int64_t column = 0; column < columns; column++) {
                sums[row * columns + column] += factor * right[k * columns + column];
            }
        }
    }
}

/* A vector is a row on the left and a column on the right, and leaves no axis in the output. */
static ebb_status run_matmul(const ebb_step *step, ebb_error *error) {
    (void)error;
    const ebb_operand *a = step->inputs[0];
    const ebb_operand *b = step->inputs[1];
    const ebb_operand *output = step->outputs[0];
    const int64_t rows = size_from_end(a, 1);
    const int64_t inner = size_from_end(a, 0);
    const int64_t columns = b->rank > 1 ? size_from_end(b, 0) : 1;
    const int32_t block_rank = (a->rank > 1) + (b->rank > 1);
    const int64_t count = ebb_operand_elements(output);
    memset(output->data, 0, count * sizeof(float));
    if (inner == 0) {
        return EBB_OK; /* the inputs are empty, and on a device they may have no address */
    }
    for (int64_t i = 0; i < count / (rows * columns); i++) {
        const int64_t left = input_block(a, 2, output, block_rank, i) * rows * inner;
        const int64_t right = input_block(b, 2, output, block_rank, i) * inner * columns;
        add_product((const float *)a->data + left, (const float *)b->data + right,
                    (float *)output->data + i * rows * columns, rows, inner, columns);
    }
    return EBB_OK;
}

static ebb_status run_relu(const ebb_step *step, ebb_error *error) {
    (void)error;
    const float *input = step->inputs[0]->data;
    float *output = step->outputs[0]->data;
    const int64_t count = ebb_operand_elements(step->outputs[0]);
    for (int64_t i = 0; i < count; i++) {
        output[i] = input[i] < 0 ? 0 : input[i]; /* in this order NaN stays NaN */
    }
    return EBB_OK;
}

ebb_status card_add_kernels(const ebb_host *host, const char *device, ebb_error *error) {
    static const ebb_kernel kernels[] = {
        {.op = "Add", .run = run_add, .in_place_inputs = 1U << 0 | 1U << 1},
        {.op = "MatMul", .run = run_matmul},
        {.op = "Relu", .run = run_relu, .in_place_inputs = 1U << 0},
    };
    ebb_status status = EBB_OK;
    for (size_t i = 0; i < sizeof kernels / sizeof *kernels && status == EBB_OK; i++) {
        ebb_kernel kernel = kernels[i];
        kernel.struct_size = sizeof kernel;
        kernel.device = device;
        kernel.accept = accept_float32;
        status = host->add_kernel(host, &kernel, error);
    }
    return status;
}
