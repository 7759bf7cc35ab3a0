/* Matrix products, normalisations and embeddings. */
#include "formats/paddle/translations.h"

static ebb_value *transposed_if(pd_builder *self, ebb_value *matrices, const char *flags) {
    return pd_int(self, flags, false) && pd_rank(self, matrices) > 1
               ? pd_move_axis(self, matrices, -1, -2)
               : matrices;
}

static ebb_value *scaled_by(pd_builder *self, ebb_value *value, const char *name) {
    const double factor = pd_real(self, name, 1);
    return factor == 1 ? value : pd_with_number(self, "Mul", value, factor);
}

void pd_matmul(pd_builder *self) {
    ebb_value *left = transposed_if(self, pd_input(self, 0), "transpose_x|trans_x|transpose_X");
    ebb_value *right =
        transposed_if(self, pd_input(self, 1), "transpose_y|trans_y|transpose_Y|transpose_weight");
    ebb_value *product = scaled_by(self, PD_OP(self, "MatMul", left, right), "alpha");
    pd_give(self, 0, pd_length(self, 2) ? PD_OP(self, "Add", product, pd_input(self, 2)) : product);
}

void pd_dot(pd_builder *self) {
    pd_give(self, 0,
            pd_reduce(self, "ReduceSum", PD_OP(self, "Mul", pd_input(self, 0), pd_input(self, 1)),
                      -1, false));
}

void pd_addmm(pd_builder *self) {
    ebb_value *product =
        scaled_by(self, PD_OP(self, "MatMul", pd_input(self, 1), pd_input(self, 2)), "alpha|Alpha");
    pd_give(self, 0, PD_OP(self, "Add", product, scaled_by(self, pd_input(self, 0), "beta|Beta")));
}

/* Paddle 1's dense layer: each side is flattened to a matrix at an axis of its own. */
void pd_mul(pd_builder *self) {
    ebb_value *right = pd_input(self, 1);
    if (pd_rank(self, right) != 2 || pd_int(self, "y_num_col_dims", 1) != 1) {
        PD_DECLINE(self, "its second operand must be a matrix");
    }
    ebb_value *left = pd_input(self, 0);
    pd_list dims = {.count = pd_axis(self, pd_int(self, "x_num_col_dims", 1), pd_rank(self, left))};
    dims.at[dims.count++] = -1;
    pd_give(self, 0,
            PD_OP(self, "MatMul", pd_reshape(self, left, pd_constant_list(self, &dims)), right));
}

void pd_einsum(pd_builder *self) {
    pd_give(self, 0,
            pd_apply(self, "Einsum", PD_WITH(PD_STRING("equation", pd_text(self, "equation", ""))),
                     pd_members(self, 0), pd_length(self, 0)));
}

/* ---- Normalisations ---- */

#define EPSILON(self) PD_FLOAT("epsilon", pd_real((self), "epsilon", 1e-5))

/* A scale or bias for these axes of x, which is stored flat and may be left out. */
static ebb_value *parameter(pd_builder *self, size_t operand, double otherwise, ebb_value *x,
                            int32_t first_axis, int32_t end_axis) {
    ebb_value *given = pd_optional(self, operand);
    if (given && end_axis == first_axis + 1) {
        return given;
    }
    ebb_value *dims = pd_dims(self, x, first_axis, end_axis);
    return given
               ? pd_reshape(self, given, dims)
               : PD_OP(self, "ConstantOfShape", dims, pd_scalar(self, x->tensor.dtype, otherwise));
}

void pd_batch_norm(pd_builder *self) {
    enum { X, MEAN, VARIANCE, SCALE, BIAS };
    ebb_value *x = pd_channels_first(self, pd_input(self, X));
    ebb_value *mean = pd_input(self, MEAN);
    x = PD_OP_WITH(self, "BatchNormalization", PD_WITH(EPSILON(self)), x,
                   parameter(self, SCALE, 1, mean, 0, 1), parameter(self, BIAS, 0, mean, 0, 1),
                   mean, pd_input(self, VARIANCE));
    pd_give(self, 0, pd_channels_back(self, x));
}

void pd_affine_channel(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    ebb_value *scale = pd_input(self, 1);
    ebb_value *channels = pd_dims(self, scale, 0, 1);
    x = PD_OP_WITH(
        self, "BatchNormalization", PD_WITH(PD_FLOAT("epsilon", 0)), x, scale, pd_input(self, 2),
        PD_OP(self, "ConstantOfShape", channels, pd_scalar(self, scale->tensor.dtype, 0)),
        PD_OP(self, "ConstantOfShape", channels, pd_scalar(self, scale->tensor.dtype, 1)));
    pd_give(self, 0, pd_channels_back(self, x));
}

void pd_layer_norm(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int32_t rank = pd_rank(self, x);
    const int32_t axis = pd_axis(self, pd_int(self, "begin_norm_axis", 1), rank);
    pd_give(self, 0,
            PD_OP_WITH(self, "LayerNormalization",
                       PD_WITH(PD_INT("axis", axis - rank), EPSILON(self)), x,
                       parameter(self, 1, 1, x, axis, rank),
                       pd_length(self, 2) ? parameter(self, 2, 0, x, axis, rank) : NULL));
}

/* Without `groups`, each channel is one. */
void pd_group_norm(pd_builder *self) {
    ebb_value *x = pd_channels_first(self, pd_input(self, 0));
    const int64_t groups = pd_int(self, "groups", 0);
    x = PD_OP_WITH(self, groups ? "GroupNormalization" : "InstanceNormalization",
                   PD_WITH(EPSILON(self), PD_INT(groups ? "num_groups" : NULL, groups)), x,
                   parameter(self, 1, 1, x, 1, 2), parameter(self, 2, 0, x, 1, 2));
    pd_give(self, 0, pd_channels_back(self, x));
}

void pd_softmax(pd_builder *self) {
    pd_give(self, 0,
            PD_OP_WITH(self, self->op->kind->detail,
                       PD_WITH(PD_INT("axis", pd_int(self, "axis", -1))), pd_input(self, 0)));
}

/* ---- Tables ---- */

/* Paddle 1's ids end in an axis of size 1. */
static ebb_value *ids_of(pd_builder *self) {
    ebb_value *ids = pd_input(self, 0);
    return pd_is_from_paddle_1(self) ? PD_OP(self, "Squeeze", ids, PD_CONSTANTS(self, -1)) : ids;
}

void pd_embedding(pd_builder *self) {
    ebb_value *ids = ids_of(self);
    ebb_value *rows = pd_gather(self, pd_input(self, 1), 0, ids);
    const int64_t padding = pd_int(self, "padding_idx", -1);
    if (padding >= 0) {
        ebb_value *is_padding =
            pd_unsqueeze(self, pd_with_number(self, "Equal", ids, (double)padding), -1);
        rows = PD_OP(self, "Where", is_padding, pd_scalar(self, rows->tensor.dtype, 0), rows);
    }
    pd_give(self, 0, rows);
}

void pd_one_hot(pd_builder *self) {
    pd_give(self, 0,
            PD_OP(self, "OneHot", ids_of(self), pd_scalar_setting(self, 1, "depth", EBB_INT64, -1),
                  pd_cast(self, PD_CONSTANTS(self, 0, 1), EBB_FLOAT32)));
}
