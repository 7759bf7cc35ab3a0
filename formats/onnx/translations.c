#include "formats/onnx/translations.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "formats/onnx/tensor.h"

static const ebb_shape *shape_of(const ebb_onnx_draft *draft, size_t index) {
    return &draft->inputs[index]->tensor.shape;
}

/* ---- Broadcasting before opset 7 ---- */

/* Lines the second input up with the first from `axis` on, by giving it trailing axes of 1. */
static ebb_status align_at(ebb_onnx_draft *draft, int64_t axis) {
    const int32_t outer_rank = shape_of(draft, 0)->rank;
    const int32_t inner_rank = shape_of(draft, 1)->rank;
    if (ebb_shape_elements(shape_of(draft, 1)) == 1) {
        return EBB_OK;
    }
    if (outer_rank < 0 || inner_rank < 0) {
        return EBB_FAIL(draft->error, EBB_ERROR_UNSUPPORTED,
                        "before opset 7, broadcasting along an axis needs inputs of known rank");
    }
    if (axis < 0 || axis > outer_rank - inner_rank) {
        return EBB_FAIL(
            draft->error, EBB_ERROR_MODEL, "shape %s does not fit into %s at axis %" PRId64,
            ebb_shape_text(shape_of(draft, 1)).text, ebb_shape_text(shape_of(draft, 0)).text, axis);
    }
    const int64_t count = outer_rank - inner_rank - axis;
    if (count == 0) {
        return EBB_OK;
    }
    int64_t added[EBB_MAX_RANK];
    for (int64_t i = 0; i < count; i++) {
        added[i] = inner_rank + i;
    }
    ebb_value *axes = NULL;
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_INT64, added, count, &axes));
    return ebb_onnx_emit_before(draft, "Unsqueeze", draft->inputs[1], axes, &draft->inputs[1]);
}

/* Without an axis, the shapes are equal or end alike, which today's rule covers. */
ebb_status ebb_onnx_legacy_broadcast(ebb_onnx_draft *draft) {
    const int64_t no_axis = INT64_MIN;
    int64_t broadcast = 0;
    int64_t axis = no_axis;
    EBB_TRY(ebb_onnx_take_int(draft, "broadcast", &broadcast));
    EBB_TRY(ebb_onnx_take_int(draft, "axis", &axis));
    return broadcast && axis != no_axis && draft->inputs[1] ? align_at(draft, axis) : EBB_OK;
}

/* A list of slopes has one for each channel. */
ebb_status ebb_onnx_prelu_1(ebb_onnx_draft *draft) {
    const bool by_channel =
        draft->inputs[1] && shape_of(draft, 1)->rank <= 1 && shape_of(draft, 0)->rank != 1;
    return by_channel ? align_at(draft, 1) : EBB_OK;
}

ebb_status ebb_onnx_gemm_1(ebb_onnx_draft *draft) {
    ebb_onnx_remove_attribute(&draft->attributes, "broadcast");
    return EBB_OK;
}

/* ---- Attributes that became inputs, or changed ---- */

/* Makes an input of `number`, in the type of the first input. */
static ebb_status set_scalar_input(ebb_onnx_draft *draft, size_t index, float number) {
    const ebb_dtype dtype = draft->inputs[0]->tensor.dtype;
    ebb_value *scalar = NULL;
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_FLOAT32, &number, EBB_UNKNOWN, &scalar));
    if (dtype != EBB_FLOAT32) {
        EBB_TRY(ebb_onnx_emit_before(draft, "Cast", scalar, NULL, &scalar));
        EBB_TRY(ebb_node_set_int(scalar->producer, "to", dtype, draft->error));
    }
    ebb_onnx_set_input(draft, index, scalar);
    return EBB_OK;
}

ebb_status ebb_onnx_clip_1(ebb_onnx_draft *draft) {
    float high = draft->importer->opset < 6 ? INFINITY : FLT_MAX;
    float low = -high;
    EBB_TRY(ebb_onnx_take_float(draft, "min", &low));
    EBB_TRY(ebb_onnx_take_float(draft, "max", &high));
    EBB_TRY(set_scalar_input(draft, 1, low));
    return set_scalar_input(draft, 2, high);
}

ebb_status ebb_onnx_pad_2(ebb_onnx_draft *draft) {
    float value = 0;
    EBB_TRY(ebb_onnx_take_float(draft, "value", &value));
    return value == 0 ? EBB_OK : set_scalar_input(draft, 2, value);
}

ebb_status ebb_onnx_constant_of_shape(ebb_onnx_draft *draft) {
    const float zero = 0;
    ebb_tensor element = {.dtype = EBB_FLOAT32};
    ebb_onnx_attribute *given = NULL;
    ebb_value *value = NULL;
    EBB_TRY(ebb_onnx_take_attribute(&draft->attributes, "value", EBB_ONNX_ATTRIBUTE_TENSOR, &given,
                                    draft->error));
    if (given) {
        EBB_TRY(
            ebb_onnx_read_tensor(draft->importer, given->message, ebb_bytes_of("value"), &value));
        element = value->tensor;
    }
    if (ebb_shape_elements(&element.shape) != 1) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL,
                        "its value must have one element, but has shape %s",
                        ebb_shape_text(&element.shape).text);
    }
    EBB_TRY(ebb_onnx_make_constant(draft, element.dtype, given ? element.data : &zero, EBB_UNKNOWN,
                                   &value));
    ebb_onnx_set_input(draft, 1, value);
    return EBB_OK;
}

/* Unchanged, but only the importer knows the names of the types that the IR lacks. */
ebb_status ebb_onnx_cast(ebb_onnx_draft *draft) {
    int64_t type = 0;
    EBB_TRY(ebb_onnx_take_int(draft, "to", &type));
    EBB_TRY(ebb_onnx_check_dtype(type, draft->error));
    return ebb_onnx_set_int(draft, "to", type);
}

/* Its second input gives only a type, and so need not be computed. */
ebb_status ebb_onnx_cast_like(ebb_onnx_draft *draft) {
    const ebb_value *example = draft->inputs[1];
    if (!example) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "input 1 is missing");
    }
    draft->op = "Cast";
    draft->inputs[1] = NULL;
    draft->input_count = 1;
    return ebb_onnx_set_int(draft, "to", example->tensor.dtype);
}

/* Its defaults had fewer digits. */
ebb_status ebb_onnx_selu_1(ebb_onnx_draft *draft) {
    float alpha = 1.6732F;
    float gamma = 1.0507F;
    EBB_TRY(ebb_onnx_take_float(draft, "alpha", &alpha));
    EBB_TRY(ebb_onnx_take_float(draft, "gamma", &gamma));
    EBB_TRY(ebb_onnx_set_float(draft, "alpha", alpha));
    return ebb_onnx_set_float(draft, "gamma", gamma);
}

ebb_status ebb_onnx_dft_17(ebb_onnx_draft *draft) {
    int64_t axis = 1;
    ebb_value *constant = NULL;
    EBB_TRY(ebb_onnx_take_int(draft, "axis", &axis));
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_INT64, &axis, EBB_UNKNOWN, &constant));
    ebb_onnx_set_input(draft, 2, constant);
    return EBB_OK;
}

ebb_status ebb_onnx_concat_1(ebb_onnx_draft *draft) {
    int64_t axis = 1;
    EBB_TRY(ebb_onnx_take_int(draft, "axis", &axis));
    return ebb_onnx_set_int(draft, "axis", axis);
}

/* An empty list used to mean the same as none. */
static void drop_empty_list(ebb_onnx_draft *draft) {
    if (draft->inputs[1] && ebb_shape_elements(shape_of(draft, 1)) == 0) {
        draft->inputs[1] = NULL;
    }
}

ebb_status ebb_onnx_split_2(ebb_onnx_draft *draft) {
    drop_empty_list(draft);
    return draft->inputs[1] ? EBB_OK
                            : ebb_onnx_set_int(draft, "num_outputs", (int64_t)draft->output_count);
}

ebb_status ebb_onnx_squeeze_1(ebb_onnx_draft *draft) {
    drop_empty_list(draft);
    return EBB_OK;
}

/* ---- Ops that worked on a flattened input ---- */

/* Runs the draft on its input as a matrix whose rows start at `axis`, and restores the shape. */
static ebb_status run_flattened(ebb_onnx_draft *draft, int64_t axis) {
    ebb_value *shape = NULL;
    EBB_TRY(ebb_onnx_emit_before(draft, "Shape", draft->inputs[0], NULL, &shape));
    EBB_TRY(ebb_onnx_emit_before(draft, "Flatten", draft->inputs[0], NULL, &draft->inputs[0]));
    EBB_TRY(ebb_node_set_int(draft->inputs[0]->producer, "axis", axis, draft->error));
    EBB_TRY(ebb_onnx_emit_stage(draft));
    ebb_onnx_become(draft, "Reshape", shape);
    return ebb_onnx_set_int(draft, "allowzero", 1);
}

/* Whether `axis` and those after it are sure to hold no more than `axis` alone. */
static bool ends_at(const ebb_shape *shape, int64_t axis) {
    if (shape->rank < 0) {
        return axis == -1;
    }
    for (int64_t later = shape->rank - 1; later >= 0; later--) {
        if (later == axis || later - shape->rank == axis) {
            return true;
        }
        if (shape->dims[later] != 1) {
            return false;
        }
    }
    return false;
}

/* It normalised over all the axes from `axis` on. */
ebb_status ebb_onnx_softmax_1(ebb_onnx_draft *draft) {
    int64_t axis = 1;
    EBB_TRY(ebb_onnx_take_int(draft, "axis", &axis));
    if (ends_at(shape_of(draft, 0), axis)) {
        return ebb_onnx_set_int(draft, "axis", axis);
    }
    return run_flattened(draft, axis);
}

/* ---- Ops that have a training mode ---- */

static ebb_status refuse_training(const ebb_onnx_draft *draft) {
    return EBB_FAIL(draft->error, EBB_ERROR_UNSUPPORTED,
                    "training mode is not supported; export the model for inference");
}

/* Before opset 7, training was the default. */
static ebb_status require_is_test(ebb_onnx_draft *draft) {
    int64_t is_test = draft->importer->opset >= 7;
    EBB_TRY(ebb_onnx_take_int(draft, "is_test", &is_test));
    return is_test ? EBB_OK : refuse_training(draft);
}

/* Asking for the statistics as outputs is asking for training. */
ebb_status ebb_onnx_batch_normalization(ebb_onnx_draft *draft) {
    ebb_onnx_remove_attribute(&draft->attributes, "momentum");
    return draft->output_count > 1 ? refuse_training(draft) : EBB_OK;
}

/* With spatial=0 every position has its own parameters, as if it were a channel. Some exporters
 * write that attribute beside ordinary lists of them. */
ebb_status ebb_onnx_batch_normalization_1(ebb_onnx_draft *draft) {
    int64_t spatial = 1;
    EBB_TRY(require_is_test(draft));
    EBB_TRY(ebb_onnx_batch_normalization(draft));
    EBB_TRY(ebb_onnx_take_int(draft, "spatial", &spatial));
    if (spatial || !draft->inputs[1] || shape_of(draft, 1)->rank == 1) {
        return EBB_OK;
    }
    ebb_value *as_list = NULL;
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_INT64, &(int64_t){-1}, 1, &as_list));
    for (size_t i = 1; i < draft->input_count; i++) {
        EBB_TRY(
            ebb_onnx_emit_before(draft, "Reshape", draft->inputs[i], as_list, &draft->inputs[i]));
    }
    return run_flattened(draft, 1);
}

/* In inference nothing is dropped, so the mask is true throughout. */
static ebb_status make_mask(ebb_onnx_draft *draft, ebb_value **out_mask) {
    ebb_value *shape = NULL;
    ebb_value *kept = NULL;
    EBB_TRY(ebb_onnx_emit_before(draft, "Shape", draft->inputs[0], NULL, &shape));
    EBB_TRY(ebb_onnx_make_constant(draft, EBB_BOOL, &(uint8_t){1}, EBB_UNKNOWN, &kept));
    return ebb_onnx_emit_before(draft, "ConstantOfShape", shape, kept, out_mask);
}

/* It stays only if it may be in training mode. */
ebb_status ebb_onnx_dropout(ebb_onnx_draft *draft) {
    const ebb_tensor *training = draft->inputs[2] ? &draft->inputs[2]->tensor : NULL;
    if (training && (!training->data || ebb_shape_elements(&training->shape) != 1 ||
                     ebb_tensor_int_at(training, 0))) {
        return EBB_OK;
    }
    if (draft->output_count == 2) {
        ebb_onnx_definition *mask = draft->source->outputs[1];
        EBB_TRY(mask->used ? make_mask(draft, &mask->value) : EBB_OK);
        draft->output_count = 1;
    }
    ebb_onnx_become(draft, "Identity", NULL);
    return EBB_OK;
}

/* Before opset 7, training was the default. */
ebb_status ebb_onnx_dropout_1(ebb_onnx_draft *draft) {
    if (draft->output_count == 2 && draft->source->outputs[1]->used) {
        return EBB_FAIL(draft->error, EBB_ERROR_UNSUPPORTED,
                        "its mask is used, which has no defined value before opset 12");
    }
    int64_t is_test = draft->importer->opset >= 7;
    float ratio = 0.5F;
    EBB_TRY(ebb_onnx_take_int(draft, "is_test", &is_test));
    EBB_TRY(ebb_onnx_take_float(draft, "ratio", &ratio));
    if (!is_test) {
        EBB_TRY(ebb_onnx_make_constant(draft, EBB_FLOAT32, &ratio, EBB_UNKNOWN, &draft->inputs[1]));
        EBB_TRY(
            ebb_onnx_make_constant(draft, EBB_BOOL, &(uint8_t){1}, EBB_UNKNOWN, &draft->inputs[2]));
        draft->input_count = 3;
    }
    return ebb_onnx_dropout(draft);
}
