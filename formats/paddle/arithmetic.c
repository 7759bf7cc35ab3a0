/* Element-wise ops and activations. */
#include <math.h>

#include "formats/paddle/translations.h"

/* The legacy `axis` says where the operand of lower rank starts. */
static void read_pair(pd_builder *self, ebb_value *pair[2]) {
    pair[0] = pd_input(self, 0);
    pair[1] = pd_input(self, 1);
    const int64_t axis = pd_int(self, "axis", -1);
    if (axis >= 0) {
        const int32_t difference = pd_rank(self, pair[0]) - pd_rank(self, pair[1]);
        ebb_value **lower = &pair[difference > 0];
        pd_list added = {0};
        while (added.count < (difference > 0 ? difference : -difference) - axis) {
            added.at[added.count] = pd_rank(self, *lower) + added.count;
            added.count++;
        }
        *lower =
            added.count ? PD_OP(self, "Unsqueeze", *lower, pd_constant_list(self, &added)) : *lower;
    }
    ebb_dtype dtype = pd_promoted(pair[0]->tensor.dtype, pair[1]->tensor.dtype);
    if (self->program->is_pir && !ebb_dtype_is_float(dtype) &&
        ebb_dtype_is_float(pd_result_type(self)->dtype)) {
        dtype = pd_result_type(self)->dtype; /* a true division */
    }
    pair[0] = pd_cast(self, pair[0], dtype);
    pair[1] = pd_cast(self, pair[1], dtype);
}

static ebb_value *as_number(pd_builder *self, ebb_value *value) {
    return value->tensor.dtype == EBB_BOOL ? pd_cast(self, value, EBB_UINT8) : value;
}

void pd_binary(pd_builder *self) {
    ebb_value *pair[2];
    read_pair(self, pair);
    ebb_value *result =
        PD_OP(self, self->op->kind->detail, as_number(self, pair[0]), as_number(self, pair[1]));
    pd_give(self, 0, pair[0]->tensor.dtype == EBB_BOOL ? pd_cast(self, result, EBB_BOOL) : result);
}

void pd_equal_all(pd_builder *self) {
    ebb_value *pair[2];
    read_pair(self, pair);
    ebb_value *differs =
        pd_cast(self, PD_OP(self, "Not", PD_OP(self, "Equal", pair[0], pair[1])), EBB_UINT8);
    ebb_value *any = PD_OP_WITH(self, "ReduceMax", PD_WITH(PD_INT("keepdims", false)), differs);
    ebb_value *same_size =
        PD_OP(self, "Equal", PD_OP(self, "Size", pair[0]), PD_OP(self, "Size", pair[1]));
    pd_give(self, 0, PD_OP(self, "And", pd_with_number(self, "Equal", any, 0), same_size));
}

void pd_not_equal(pd_builder *self) {
    ebb_value *pair[2];
    read_pair(self, pair);
    pd_give(self, 0, PD_OP(self, "Not", PD_OP(self, "Equal", pair[0], pair[1])));
}

/* It has the divisor's sign. */
static ebb_value *remainder_of(pd_builder *self, ebb_value *pair[2]) {
    if (!ebb_dtype_is_float(pair[0]->tensor.dtype)) {
        return PD_OP(self, "Mod", pair[0], pair[1]);
    }
    ebb_value *rest = PD_OP_WITH(self, "Mod", PD_WITH(PD_INT("fmod", 1)), pair[0], pair[1]);
    ebb_value *signs = PD_OP(self, "Mul", PD_OP(self, "Sign", rest), pair[1]);
    return PD_OP(self, "Where", pd_with_number(self, "Less", signs, 0),
                 PD_OP(self, "Add", rest, pair[1]), rest);
}

void pd_remainder(pd_builder *self) {
    ebb_value *pair[2];
    read_pair(self, pair);
    pd_give(self, 0, remainder_of(self, pair));
}

void pd_floor_divide(pd_builder *self) {
    ebb_value *pair[2];
    read_pair(self, pair);
    ebb_value *whole =
        PD_OP(self, "Div", PD_OP(self, "Sub", pair[0], remainder_of(self, pair)), pair[1]);
    pd_give(self, 0, ebb_dtype_is_float(whole->tensor.dtype) ? PD_OP(self, "Round", whole) : whole);
}

void pd_logical(pd_builder *self) {
    ebb_value *operands[2] = {NULL, NULL};
    const size_t count = strcmp(self->op->kind->detail, "Not") == 0 ? 1 : 2;
    for (size_t i = 0; i < count; i++) {
        operands[i] = pd_cast(self, pd_input(self, i), EBB_BOOL);
    }
    pd_give(self, 0, pd_apply(self, self->op->kind->detail, NULL, operands, count));
}

void pd_add_n(pd_builder *self) {
    ebb_value *sum = pd_member(self, 0, 0);
    for (size_t i = 1; i < pd_length(self, 0); i++) {
        sum = PD_OP(self, "Add", sum, pd_member(self, 0, i));
    }
    pd_give(self, 0, sum);
}

static void give_plain(pd_builder *self, const char *op) {
    ebb_value *operands[PD_MOST_INPUTS];
    size_t count = 0;
    for (; count == 0 || (count < PD_MOST_INPUTS && pd_length(self, count)); count++) {
        operands[count] = pd_input(self, count);
    }
    pd_give(self, 0, pd_apply(self, op, NULL, operands, count));
}

void pd_plain(pd_builder *self) {
    give_plain(self, self->op->kind->detail);
}

void pd_bitwise(pd_builder *self) {
    const bool is_logical = pd_input(self, 0)->tensor.dtype == EBB_BOOL;
    give_plain(self, self->op->kind->detail + (is_logical ? strlen("Bitwise") : 0));
}

void pd_rounding(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    if (pd_int(self, "decimals", 0) != 0) {
        PD_DECLINE(self, "rounding to decimals is not supported");
    }
    pd_give(self, 0,
            ebb_dtype_is_float(x->tensor.dtype) ? PD_OP(self, self->op->kind->detail, x) : x);
}

/* Paddle 2 rounds a half away from zero, and Paddle 3 to the even number. */
void pd_round_away(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value *size = PD_OP(self, "Floor", pd_with_number(self, "Add", PD_OP(self, "Abs", x), 0.5));
    pd_give(self, 0, PD_OP(self, "Mul", PD_OP(self, "Sign", x), size));
}

static bool is_constant(const ebb_value *scalar, double number) {
    return scalar->tensor.data && ebb_tensor_double_at(&scalar->tensor, 0) == number;
}

void pd_scale(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const ebb_dtype dtype = x->tensor.dtype;
    const double bias = pd_real(self, "bias", 0);
    const bool bias_is_last = pd_int(self, "bias_after_scale", true);
    const bool scales = !is_constant(pd_scalar_setting(self, 1, "scale", EBB_FLOAT32, 1), 1);
    if (scales || bias != 0) {
        x = as_number(self, x);
        x = bias != 0 && !bias_is_last ? pd_with_number(self, "Add", x, bias) : x;
        x = scales ? PD_OP(self, "Mul", x, pd_scalar_setting(self, 1, "scale", x->tensor.dtype, 1))
                   : x;
        x = bias != 0 && bias_is_last ? pd_with_number(self, "Add", x, bias) : x;
    }
    pd_give(self, 0, pd_cast(self, x, dtype));
}

void pd_increment(pd_builder *self) {
    pd_give(self, 0,
            pd_with_number(self, "Add", pd_input(self, 0), pd_real(self, "value|step", 1)));
}

void pd_convert(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    pd_give(self, 0, pd_cast(self, x, pd_dtype(self, "dtype|out_dtype", x->tensor.dtype)));
}

void pd_clip(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    /* An integer's missing bound arrives as the largest float, which must saturate and not wrap. */
    const ebb_dtype wide = ebb_dtype_is_float(x->tensor.dtype) ? x->tensor.dtype : EBB_INT64;
    ebb_value *clipped = PD_OP(self, "Clip", pd_cast(self, x, wide),
                               pd_scalar_setting(self, 1, "min|t_min", wide, -INFINITY),
                               pd_scalar_setting(self, 2, "max|t_max", wide, INFINITY));
    pd_give(self, 0, pd_cast(self, clipped, x->tensor.dtype));
}

void pd_pow(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value *exponent = pd_scalar_setting(self, 1, "y|factor", x->tensor.dtype, 1);
    pd_give(self, 0,
            is_constant(exponent, 2) ? PD_OP(self, "Mul", x, x) : PD_OP(self, "Pow", x, exponent));
}

void pd_square(pd_builder *self) {
    pd_give(self, 0, PD_OP(self, "Mul", pd_input(self, 0), pd_input(self, 0)));
}

void pd_rsqrt(pd_builder *self) {
    pd_give(self, 0, PD_OP(self, "Reciprocal", PD_OP(self, "Sqrt", pd_input(self, 0))));
}

void pd_log_in_base(pd_builder *self) {
    const double base = strcmp(self->op->type, "log2") == 0 ? 2 : 10;
    pd_give(self, 0, pd_with_number(self, "Div", PD_OP(self, "Log", pd_input(self, 0)), log(base)));
}

/* In float64, so that adding 1 loses little of a small number. */
void pd_log1p(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    pd_give(
        self, 0,
        pd_cast(self,
                PD_OP(self, "Log", pd_with_number(self, "Add", pd_cast(self, x, EBB_FLOAT64), 1)),
                x->tensor.dtype));
}

void pd_is_finite(pd_builder *self) {
    pd_give(self, 0, pd_with_number(self, "Less", PD_OP(self, "Abs", pd_input(self, 0)), INFINITY));
}

void pd_masked_fill(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    pd_give(self, 0,
            PD_OP(self, "Where", pd_input(self, 1),
                  pd_cast(self, pd_input(self, 2), x->tensor.dtype), x));
}

/* ---- Activations ---- */

static ebb_value *clamp(pd_builder *self, ebb_value *x, double most) {
    return PD_OP(self, "Clip", x, pd_scalar(self, x->tensor.dtype, 0),
                 pd_scalar(self, x->tensor.dtype, most));
}

void pd_relu6(pd_builder *self) {
    pd_give(self, 0, clamp(self, pd_input(self, 0), pd_real(self, "threshold", 6)));
}

void pd_with_alpha(pd_builder *self) {
    const double alpha = pd_real(self, "alpha|negative_slope|beta", 1);
    pd_give(self, 0,
            PD_OP_WITH(self, self->op->kind->detail, PD_WITH(PD_FLOAT("alpha", alpha)),
                       pd_input(self, 0)));
}

void pd_selu(pd_builder *self) {
    pd_give(self, 0,
            PD_OP_WITH(self, "Selu",
                       PD_WITH(PD_FLOAT("alpha", pd_real(self, "alpha", 1.6732632423543772)),
                               PD_FLOAT("gamma", pd_real(self, "scale", 1.0507009873554805))),
                       pd_input(self, 0)));
}

void pd_hard_sigmoid(pd_builder *self) {
    pd_give(self, 0,
            PD_OP_WITH(self, "HardSigmoid",
                       PD_WITH(PD_FLOAT("alpha", pd_real(self, "slope", 0.2)),
                               PD_FLOAT("beta", pd_real(self, "offset", 0.5))),
                       pd_input(self, 0)));
}

void pd_hard_swish(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const double offset = pd_real(self, "offset", 3);
    const double threshold = pd_real(self, "threshold", 6);
    const double scale = pd_real(self, "scale", 6);
    if (offset == 3 && threshold == 6 && scale == 6) {
        pd_give(self, 0, PD_OP(self, "HardSwish", x));
        return;
    }
    ebb_value *gate = clamp(self, pd_with_number(self, "Add", x, offset), threshold);
    pd_give(self, 0, pd_with_number(self, "Div", PD_OP(self, "Mul", x, gate), scale));
}

void pd_gelu(pd_builder *self) {
    const char *form = pd_int(self, "approximate", false) ? "tanh" : "none";
    pd_give(self, 0,
            PD_OP_WITH(self, "Gelu", PD_WITH(PD_STRING("approximate", form)), pd_input(self, 0)));
}

void pd_softplus(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const double beta = pd_real(self, "beta", 1);
    ebb_value *scaled = pd_with_number(self, "Mul", x, beta);
    pd_give(self, 0,
            PD_OP(self, "Where",
                  pd_with_number(self, "Greater", scaled, pd_real(self, "threshold", 20)), x,
                  pd_with_number(self, "Div", PD_OP(self, "Softplus", scaled), beta)));
}

void pd_log_sigmoid(pd_builder *self) {
    pd_give(self, 0,
            PD_OP(self, "Neg", PD_OP(self, "Softplus", PD_OP(self, "Neg", pd_input(self, 0)))));
}

void pd_prelu(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value *slope = pd_input(self, 1);
    if (pd_text_is(self, "mode", "channel")) {
        pd_list dims = {1, {-1}};
        while (!pd_has_channels_last(self) && dims.count < pd_rank(self, x) - 1) {
            dims.at[dims.count++] = 1;
        }
        slope = pd_reshape(self, slope, pd_constant_list(self, &dims));
    }
    pd_give(self, 0, PD_OP(self, "PRelu", x, slope));
}

void pd_dropout(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    if (!pd_text_is(self, "mode|dropout_implementation", "upscale_in_train")) {
        const double kept = 1 - pd_fixed_number(self, 2, "p|dropout_prob", 0.5);
        x = kept == 1 ? x : pd_with_number(self, "Mul", x, kept);
    }
    pd_give(self, 0, x);
}
