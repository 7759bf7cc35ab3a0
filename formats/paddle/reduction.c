/* Ops that collapse an axis, run along one or sort one. */
#include <math.h>

#include "formats/paddle/translations.h"

/* With no axes, it takes them all. */
static ebb_value *reduce(pd_builder *self, const char *op, ebb_value *x) {
    const bool takes_all = pd_int(self, "reduce_all|asvector", false) || x->tensor.shape.rank == 0;
    return PD_OP_WITH(self, op,
                      PD_WITH(PD_INT("keepdims", pd_int(self, "keepdim|keep_dim", false))), x,
                      takes_all ? NULL : pd_list_setting(self, 1, "axis|dim"));
}

void pd_reduce_op(pd_builder *self) {
    pd_give(self, 0, reduce(self, self->op->kind->detail, pd_input(self, 0)));
}

/* Booleans and int32 add up in int64, unless the file says otherwise. */
void pd_sum(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const ebb_dtype declared = pd_result_type(self)->dtype;
    const ebb_dtype dtype =
        pd_dtype(self, "dtype|out_dtype", declared && declared != EBB_BOOL ? declared : EBB_INT64);
    pd_give(self, 0, reduce(self, "ReduceSum", pd_cast(self, x, dtype)));
}

void pd_reduce_truths(pd_builder *self) {
    ebb_value *truths = pd_cast(self, pd_cast(self, pd_input(self, 0), EBB_BOOL), EBB_UINT8);
    pd_give(self, 0, pd_cast(self, reduce(self, self->op->kind->detail, truths), EBB_BOOL));
}

void pd_p_norm(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const double order = pd_real(self, "porder", 2);
    if (order == 2) {
        x = reduce(self, "ReduceL2", x);
    } else if (isinf(order)) {
        x = reduce(self, order > 0 ? "ReduceMax" : "ReduceMin", PD_OP(self, "Abs", x));
    } else if (order == 0) {
        x = reduce(self, "ReduceL1", PD_OP(self, "Sign", x));
    } else {
        x = pd_with_number(
            self, "Pow",
            reduce(self, "ReduceSum", pd_with_number(self, "Pow", PD_OP(self, "Abs", x), order)),
            1 / order);
    }
    pd_give(self, 0, x);
}

void pd_normalize(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    ebb_value *squares = pd_reduce(self, "ReduceSumSquare", x, pd_int(self, "axis", 1), true);
    pd_give(self, 0,
            PD_OP(self, "Div", x,
                  PD_OP(self, "Sqrt",
                        pd_with_number(self, "Add", squares, pd_real(self, "epsilon", 1e-10)))));
}

void pd_arg_reduce(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const bool flattens = pd_int(self, "flatten", false) || x->tensor.shape.rank == 0;
    const bool keeps = pd_int(self, "keepdims", false);
    ebb_value *places =
        PD_OP_WITH(self, self->op->kind->detail,
                   PD_WITH(PD_INT("axis", flattens ? 0 : pd_axis_setting(self, 1, 0)),
                           PD_INT("keepdims", keeps && !flattens)),
                   flattens ? pd_at_rank(self, x, 1) : x);
    for (int32_t axis = 0; flattens && keeps && axis < pd_rank(self, x); axis++) {
        places = pd_unsqueeze(self, places, 0);
    }
    pd_give(self, 0, pd_cast(self, places, pd_dtype(self, "dtype", EBB_INT64)));
}

void pd_cumsum(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const bool flattens = pd_int(self, "flatten", false);
    pd_give(self, 0,
            PD_OP_WITH(self, "CumSum",
                       PD_WITH(PD_INT("exclusive", pd_int(self, "exclusive", false)),
                               PD_INT("reverse", pd_int(self, "reverse", false))),
                       flattens ? pd_at_rank(self, x, 1) : x,
                       flattens ? pd_scalar(self, EBB_INT64, 0)
                                : pd_scalar_setting(self, 1, "axis", EBB_INT64, -1)));
}

static void give_first(pd_builder *self, ebb_value *x, ebb_value *count, bool largest) {
    const ebb_node *node = pd_node(
        self, "TopK", PD_WITH(PD_INT("axis", pd_int(self, "axis", -1)), PD_INT("largest", largest)),
        PD_VALUES(x, count), 2);
    pd_give(self, 0, pd_result(self, node, 0));
    pd_give(self, 1, pd_result(self, node, 1));
}

void pd_top_k(pd_builder *self) {
    give_first(self, pd_input(self, 0), pd_list_setting(self, 1, "k"),
               pd_int(self, "largest", true));
}

void pd_argsort(pd_builder *self) {
    ebb_value *x = pd_input(self, 0);
    const int32_t axis = pd_axis(self, pd_int(self, "axis", -1), pd_rank(self, x));
    give_first(self, x, pd_dims(self, x, axis, axis + 1), pd_int(self, "descending", false));
}
