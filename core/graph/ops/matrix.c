/* Matrix products, and the determinant. */
#include "core/graph/ops/epilogue.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

/* A vector is a row on the left and a column on the right, and leaves no axis in the result. */
static ebb_status multiply(const ebb_shape *left, const ebb_shape *right, ebb_shape *output,
                           ebb_error *error) {
    int64_t inner = left->dims[left->rank - 1];
    if (!ebb_merge_dim(&inner, right->dims[ebb_max(right->rank - 2, 0)])) {
        return EBB_REFUSE(error, "shapes %s and %s cannot be multiplied: the inner sizes differ",
                          ebb_shape_text(left).text, ebb_shape_text(right).text);
    }
    ebb_shape right_batch = *right;
    right_batch.rank = (int32_t)ebb_max(right->rank - 2, 0);
    *output = *left;
    output->rank = (int32_t)ebb_max(left->rank - 2, 0);
    if (ebb_broadcast(output, &right_batch, error) != EBB_OK) {
        return EBB_REFUSE(error, "shapes %s and %s cannot be multiplied: the batches differ",
                          ebb_shape_text(left).text, ebb_shape_text(right).text);
    }
    if (left->rank > 1) {
        ebb_append_dim(output, left->dims[left->rank - 2]);
    }
    if (right->rank > 1) {
        ebb_append_dim(output, right->dims[right->rank - 1]);
    }
    return EBB_OK;
}

/* An input of rank 2, transposed if the attribute `flag` says so. */
static ebb_status read_matrix(const ebb_inference *inference, uint32_t index, const char *what,
                              const char *flag, ebb_shape *out_shape, ebb_error *error) {
    const ebb_shape *stored = ebb_input_shape(inference, index);
    bool transposed = false;
    EBB_TRY(ebb_require_rank(stored, what, 2, 2, error));
    EBB_TRY(ebb_read_flag(inference, flag, &transposed, error));
    *out_shape = transposed ? (ebb_shape){2, {stored->dims[1], stored->dims[0]}} : *stored;
    return EBB_OK;
}

static ebb_status infer_matmul(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *left = ebb_input_shape(inference, 0);
    const ebb_shape *right = ebb_input_shape(inference, 1);
    EBB_TRY(ebb_require_rank(left, "A", 1, EBB_MAX_RANK, error));
    EBB_TRY(ebb_require_rank(right, "B", 1, EBB_MAX_RANK, error));
    return multiply(left, right, ebb_output_shape(inference), error);
}

static ebb_status infer_gemm(const ebb_inference *inference, ebb_error *error) {
    ebb_shape left;
    ebb_shape right;
    EBB_TRY(read_matrix(inference, 0, "A", "transA", &left, error));
    EBB_TRY(read_matrix(inference, 1, "B", "transB", &right, error));
    EBB_TRY(multiply(&left, &right, ebb_output_shape(inference), error));
    return ebb_require_broadcast_to(inference, 2, "C", ebb_output_shape(inference), error);
}

static ebb_status infer_fused_matmul(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *left = ebb_input_shape(inference, 0);
    ebb_shape right;
    EBB_TRY(ebb_require_rank(left, "A", 2, EBB_MAX_RANK, error));
    EBB_TRY(read_matrix(inference, 1, "B", "transB", &right, error));
    EBB_TRY(multiply(left, &right, ebb_output_shape(inference), error));
    return ebb_check_epilogue(inference, left->rank - 1, error);
}

static ebb_status infer_square_matrices(const ebb_inference *inference, ebb_error *error) {
    const ebb_shape *input = ebb_input_shape(inference, 0);
    EBB_TRY(ebb_require_rank(input, "the input", 2, EBB_MAX_RANK, error));
    int64_t order = input->dims[input->rank - 1];
    if (!ebb_merge_dim(&order, input->dims[input->rank - 2])) {
        return EBB_REFUSE(error, "the matrices of shape %s are not square",
                          ebb_shape_text(input).text);
    }
    *ebb_output_shape(inference) = *input;
    return EBB_OK;
}

static ebb_status infer_determinant(const ebb_inference *inference, ebb_error *error) {
    EBB_TRY(infer_square_matrices(inference, error));
    ebb_output_shape(inference)->rank -= 2;
    return EBB_OK;
}

/* Along the rows, or a batch. */
static ebb_cut tile_matmul(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                           ebb_window *out_window) {
    (void)out_window;
    const int32_t rank = ebb_output_shape(whole)->rank;
    if (ebb_input_shape(whole, 0)->rank < 2 || ebb_input_shape(whole, 1)->rank < 2 ||
        output.axis == rank - 1) {
        return EBB_NO_CUT;
    }
    for (uint32_t i = 0; i < (output.axis == rank - 2 ? 1U : 2U); i++) {
        out_inputs[i] = ebb_broadcast_span(whole->inputs[i], rank, output);
    }
    return EBB_CUT;
}

static ebb_cut tile_gemm(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                         ebb_window *out_window) {
    (void)out_window;
    out_inputs[0] = (ebb_span){(int32_t)ebb_op_int(whole->op, "transA"), output.begin, output.end};
    out_inputs[2] = ebb_broadcast_span(whole->inputs[2], 2, output);
    return output.axis == 0 ? EBB_CUT : EBB_NO_CUT;
}

static ebb_cut tile_fused_matmul(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                                 ebb_window *out_window) {
    out_inputs[EBB_RESIDUAL_INPUT] = whole->inputs[EBB_RESIDUAL_INPUT] ? output : EBB_WHOLE_SPAN;
    return tile_matmul(whole, output, out_inputs, out_window);
}

const ebb_schema ebb_matrix_schemas[] = {
    {EBB_OP("Det", "F", 1, "F", infer_determinant)},
    {EBB_OP("Inverse", "F", 1, "F", infer_square_matrices), .domain = EBB_DOMAIN},
    {EBB_OP("MatMul", "NN", 2, "N", infer_matmul), .tile = tile_matmul},
    {EBB_OP("Gemm", "NNN", 2, "N", infer_gemm), .tile = tile_gemm,
     .attributes = EBB_ATTRIBUTES(EBB_FLOAT("alpha", 1.0F), EBB_FLOAT("beta", 1.0F),
                                  EBB_INT("transA", 0), EBB_INT("transB", 0))},
    {EBB_OP("FusedMatMul", "FFFF", 2, "F", infer_fused_matmul), .tile = tile_fused_matmul,
     .domain = EBB_DOMAIN,
     .attributes = EBB_ATTRIBUTES(EBB_INT("transB", 0), EBB_ACTIVATION_ATTRIBUTES)},
    {0},
};
