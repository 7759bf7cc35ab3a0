/* Translations of quantisation, normalisation, attention, pooling and loss ops. */
#include <inttypes.h>

#include "formats/onnx/tensor.h"
#include "formats/onnx/translations.h"

/* ---- Formulas ---- */

/* Nodes on their way in before a draft. After a failure nothing more is added, and every result is
 * NULL, so a formula reads as one and is checked once. */
typedef struct formula {
    ebb_onnx_draft *draft;
    ebb_status status;
} formula;

static ebb_value *apply(formula *self, const char *op, ebb_value *first, ebb_value *second) {
    ebb_value *result = NULL;
    if (self->status == EBB_OK) {
        self->status = ebb_onnx_emit_before(self->draft, op, first, second, &result);
    }
    return result;
}

/* Gives the node that has just made `result` an attribute. */
static ebb_value *with(formula *self, ebb_value *result, const char *name, int64_t value) {
    if (self->status == EBB_OK) {
        self->status = ebb_node_set_int(result->producer, name, value, self->draft->error);
    }
    return result;
}

static ebb_value *cast(formula *self, ebb_value *value, ebb_dtype dtype) {
    return with(self, apply(self, "Cast", value, NULL), "to", dtype);
}

static ebb_value *constant(formula *self, ebb_dtype dtype, const void *elements, int64_t count) {
    ebb_value *result = NULL;
    if (self->status == EBB_OK) {
        self->status = ebb_onnx_make_constant(self->draft, dtype, elements, count, &result);
    }
    return result;
}

static ebb_value *list(formula *self, const int64_t *elements, int64_t count) {
    return constant(self, EBB_INT64, elements, count);
}

static ebb_value *number(formula *self, double value, ebb_dtype dtype) {
    return cast(self, constant(self, EBB_FLOAT64, &value, EBB_UNKNOWN), dtype);
}

/* Makes a value one of the source node's later outputs, which the draft then no longer gives. */
static void supply_output(ebb_onnx_draft *draft, size_t index, ebb_value *value) {
    if (index < draft->source->output_count && draft->source->outputs[index]) {
        draft->source->outputs[index]->value = value;
    }
    draft->output_count = draft->output_count > 0;
}

static ebb_status require_outputs(const ebb_onnx_draft *draft, size_t most) {
    return draft->output_count <= most
               ? EBB_OK
               : EBB_FAIL(draft->error, EBB_ERROR_MODEL, "has %zu outputs, but gives at most %zu",
                          draft->output_count, most);
}

/* ---- Quantisation ---- */

/* Unchanged, but only the importer knows the names of the types that the IR lacks. */
ebb_status ebb_onnx_output_dtype(ebb_onnx_draft *draft) {
    int64_t type = 0;
    EBB_TRY(ebb_onnx_take_int(draft, "output_dtype", &type));
    EBB_TRY(type ? ebb_onnx_check_dtype(type, draft->error) : EBB_OK);
    return ebb_onnx_set_int(draft, "output_dtype", type);
}

/* ---- Normalisation ---- */

typedef struct moments {
    ebb_dtype dtype; /* wide enough for the squares */
    ebb_value *mean;
    ebb_value *distances;
    ebb_value *variance;
} moments;

/* In two passes, so that a large mean costs no digits of the variance. */
static moments find_moments(formula *self, ebb_value *values, ebb_value *axes) {
    const bool is_double = self->draft->inputs[0]->tensor.dtype == EBB_FLOAT64;
    moments found = {.dtype = is_double ? EBB_FLOAT64 : EBB_FLOAT32};
    values = cast(self, values, found.dtype);
    found.mean = apply(self, "ReduceMean", values, axes);
    found.distances = apply(self, "Sub", values, found.mean);
    found.variance =
        apply(self, "ReduceMean", apply(self, "Mul", found.distances, found.distances), axes);
    return found;
}

ebb_status ebb_onnx_mean_variance_normalization(ebb_onnx_draft *draft) {
    const ebb_dtype dtype = draft->inputs[0]->tensor.dtype;
    if (!ebb_dtype_is_float(dtype)) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "the input is %s, but must be a float",
                        ebb_dtype_name(dtype));
    }
    formula self = {draft, EBB_OK};
    ebb_value *axes = draft->inputs[1] ? draft->inputs[1] : list(&self, (int64_t[]){0, 2, 3}, 3);
    const moments found = find_moments(&self, draft->inputs[0], axes);
    ebb_value *deviation = apply(&self, "Sqrt", found.variance, NULL);
    ebb_value *divisor = apply(&self, "Add", deviation, number(&self, 1e-9, found.dtype));
    draft->inputs[0] = apply(&self, "Div", found.distances, divisor);
    EBB_TRY(self.status);
    draft->op = "Cast";
    draft->inputs[1] = NULL;
    draft->input_count = 1;
    return ebb_onnx_set_int(draft, "to", dtype);
}

/* In training, it normalises by the batch's own statistics, and mixes them into the running ones.
 */
ebb_status ebb_onnx_batch_normalization_14(ebb_onnx_draft *draft) {
    enum { MEAN = 3, VARIANCE };
    int64_t training = 0;
    float momentum = 0.9F;
    EBB_TRY(ebb_onnx_take_int(draft, "training_mode", &training));
    EBB_TRY(ebb_onnx_take_float(draft, "momentum", &momentum));
    if (!training || !draft->inputs[MEAN] || !draft->inputs[VARIANCE]) {
        return EBB_OK;
    }
    EBB_TRY(require_outputs(draft, 3));
    formula self = {draft, EBB_OK};
    const bool has_channels = draft->inputs[0]->tensor.shape.rank != 1;
    ebb_value *by_channel = apply(&self, "Reshape", draft->inputs[0],
                                  list(&self, (int64_t[]){0, has_channels ? 0 : 1, -1}, 3));
    ebb_value *axes = list(&self, (int64_t[]){0, 2}, 2);
    const moments found = find_moments(&self, by_channel, axes);
    for (size_t i = MEAN; i <= VARIANCE; i++) {
        ebb_value *running = draft->inputs[i];
        ebb_value *current = apply(&self, "Squeeze", i == MEAN ? found.mean : found.variance, axes);
        ebb_value *kept = cast(&self, running, found.dtype);
        kept = apply(&self, "Mul", kept, number(&self, momentum, found.dtype));
        ebb_value *added = apply(&self, "Mul", current, number(&self, 1.0 - momentum, found.dtype));
        supply_output(draft, 1 + i - MEAN,
                      cast(&self, apply(&self, "Add", kept, added), running->tensor.dtype));
        draft->inputs[i] = current;
    }
    return self.status;
}

/* It had a scale and a bias for each group, which is then as one channel. */
ebb_status ebb_onnx_group_normalization_18(ebb_onnx_draft *draft) {
    int64_t groups = 0;
    EBB_TRY(ebb_onnx_take_int(draft, "num_groups", &groups));
    if (groups < 1) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "num_groups must be given, and above 0");
    }
    const ebb_shape *input = &draft->inputs[0]->tensor.shape;
    if (input->rank >= 2 && input->dims[1] > 0 && input->dims[1] % groups != 0) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL,
                        "an input of shape %s does not divide into %" PRId64 " groups",
                        ebb_shape_text(input).text, groups);
    }
    formula self = {draft, EBB_OK};
    ebb_value *shape = apply(&self, "Shape", draft->inputs[0], NULL);
    draft->inputs[0] =
        apply(&self, "Reshape", draft->inputs[0], list(&self, (int64_t[]){0, groups, -1}, 3));
    EBB_TRY(self.status);
    draft->op = "InstanceNormalization";
    EBB_TRY(ebb_onnx_emit_stage(draft));
    ebb_onnx_become(draft, "Reshape", shape);
    return ebb_onnx_set_int(draft, "allowzero", 1);
}

/* ---- Attention ---- */

/* From opset 24 a short mask is padded, even one whose last axis has size 1. */
ebb_status ebb_onnx_attention(ebb_onnx_draft *draft) {
    return ebb_onnx_set_int(draft, "mask_broadcasts", draft->importer->opset < 24);
}

/* ---- MaxUnpool ---- */

/* A MaxPool's indices count in that pool's input, whose shape output_shape restores, and the IR's
 * op reads them so. For other indices, ONNX's reference has them count in the shape that the window
 * implies, and pads the result at its ends. */
ebb_status ebb_onnx_max_unpool(ebb_onnx_draft *draft) {
    ebb_value *wanted = draft->inputs[2];
    if (!wanted || !draft->inputs[1] || ebb_node_is(draft->inputs[1]->producer, "", "MaxPool")) {
        return EBB_OK;
    }
    draft->inputs[2] = NULL;
    EBB_TRY(ebb_onnx_emit_stage(draft));
    formula self = {draft, EBB_OK};
    ebb_value *ends = apply(&self, "Sub", wanted, apply(&self, "Shape", draft->inputs[0], NULL));
    ebb_value *pads = apply(&self, "Concat", apply(&self, "Sub", ends, ends), ends);
    ebb_onnx_become(draft, "Pad", with(&self, pads, "axis", 0));
    return self.status;
}

/* ---- SoftmaxCrossEntropyLoss ---- */

ebb_status ebb_onnx_softmax_cross_entropy_loss(ebb_onnx_draft *draft) {
    EBB_TRY(require_outputs(draft, 2));
    formula self = {draft, EBB_OK};
    draft->inputs[0] = with(&self, apply(&self, "LogSoftmax", draft->inputs[0], NULL), "axis", 1);
    draft->op = "NegativeLogLikelihoodLoss";
    supply_output(draft, 1, draft->inputs[0]);
    return self.status;
}
