#include "formats/onnx/opsets.h"

#include "formats/onnx/containers.h"
#include "formats/onnx/translations.h"

#define LEGACY_BROADCAST ebb_onnx_legacy_broadcast, .most_inputs = 2, .needs_types = true

/* An op has a row for each change of meaning, oldest first; versions that only add types or
 * attributes need none. An op without a row is refused even if it has a schema, so that none is
 * imported before its history has been read. */
static const ebb_onnx_version versions[] = {
    /* clang-format off */
    {"Abs", .since = 1},
    {"Acos", .since = 7},
    {"Acosh", .since = 9},
    {"Add", 1, LEGACY_BROADCAST}, {"Add", .since = 7},
    {"AffineGrid", .since = 20},
    {"And", 1, LEGACY_BROADCAST}, {"And", .since = 7},
    {"ArgMax", .since = 1},
    {"ArgMin", .since = 1},
    {"Asin", .since = 7},
    {"Asinh", .since = 9},
    {"Atan", .since = 7},
    {"Atanh", .since = 9},
    {"Attention", 23, .translate = ebb_onnx_attention},
    {"AveragePool", .since = 1},
    {"BatchNormalization", 1, ebb_onnx_batch_normalization_1, .most_inputs = 5, .needs_types = true},
    {"BatchNormalization", 9, ebb_onnx_batch_normalization, .most_inputs = 5},
    {"BatchNormalization", 14, ebb_onnx_batch_normalization_14, .most_inputs = 5, .needs_types = true},
    {"Bernoulli", .since = 15},
    {"BitCast", 26, ebb_onnx_cast, .most_inputs = 1},
    {"BitShift", .since = 11},
    {"BitwiseAnd", .since = 18},
    {"BitwiseNot", .since = 18},
    {"BitwiseOr", .since = 18},
    {"BitwiseXor", .since = 18},
    {"BlackmanWindow", .since = 17},
    {"Cast", 6, ebb_onnx_cast, .most_inputs = 1},
    {"CastLike", 15, ebb_onnx_cast_like, .most_inputs = 2, .needs_types = true},
    {"CausalConvWithState", .since = 27},
    {"Ceil", .since = 1},
    {"Celu", .since = 12},
    {"CenterCropPad", .since = 18},
    {"Clip", 1, ebb_onnx_clip_1, .most_inputs = 1, .needs_types = true}, {"Clip", .since = 11},
    {"Col2Im", .since = 18},
    {"Compress", .since = 9},
    {"Concat", 1, .translate = ebb_onnx_concat_1}, {"Concat", .since = 4},
    {"ConcatFromSequence", .since = 11},
    {"Constant", .since = 1},
    {"ConstantOfShape", 9, ebb_onnx_constant_of_shape, .most_inputs = 1},
    {"Conv", .since = 1},
    {"ConvInteger", .since = 10},
    {"ConvTranspose", .since = 1},
    {"Cos", .since = 7},
    {"Cosh", .since = 9},
    {"CumProd", .since = 26},
    {"CumSum", .since = 11},
    {"DFT", 17, ebb_onnx_dft_17, .most_inputs = 2}, {"DFT", .since = 20},
    {"DeformConv", .since = 19},
    {"DepthToSpace", .since = 1},
    {"DequantizeLinear", 10, .translate = ebb_onnx_output_dtype},
    {"Det", .since = 11},
    {"Div", 1, LEGACY_BROADCAST}, {"Div", .since = 7},
    {"Dropout", 1, ebb_onnx_dropout_1, .most_inputs = 1},
    {"Dropout", 12, ebb_onnx_dropout, .most_inputs = 3},
    {"DynamicQuantizeLinear", .since = 11},
    {"Einsum", .since = 12},
    {"Elu", .since = 1},
    {"Equal", 1, LEGACY_BROADCAST}, {"Equal", .since = 7},
    {"Erf", .since = 9},
    {"Exp", .since = 1},
    {"Expand", .since = 8},
    {"EyeLike", .since = 9},
    {"Flatten", .since = 1},
    {"Floor", .since = 1},
    {"GRU", 1, .translate = ebb_onnx_recurrent},
    {"Gather", .since = 1},
    {"GatherElements", .since = 11},
    {"GatherND", .since = 11},
    {"Gelu", .since = 20},
    {"Gemm", 1, .translate = ebb_onnx_gemm_1}, {"Gemm", .since = 7},
    {"GlobalAveragePool", .since = 1},
    {"GlobalLpPool", .since = 2},
    {"GlobalMaxPool", .since = 1},
    {"Greater", 1, LEGACY_BROADCAST}, {"Greater", .since = 7},
    {"GreaterOrEqual", .since = 12},
    {"GridSample", 16, ebb_onnx_grid_sample_16, .most_inputs = 2}, {"GridSample", .since = 20},
    {"GroupNormalization", 18, ebb_onnx_group_normalization_18, .most_inputs = 3, .needs_types = true},
    {"GroupNormalization", .since = 21},
    {"HammingWindow", .since = 17},
    {"HannWindow", .since = 17},
    {"HardSigmoid", .since = 1},
    {"HardSwish", .since = 14},
    {"Hardmax", 1, ebb_onnx_softmax_1, .most_inputs = 1, .needs_types = true},
    {"Hardmax", .since = 13},
    {"Identity", .since = 1},
    {"If", .since = 1},
    {"InstanceNormalization", .since = 1},
    {"IsInf", .since = 10},
    {"IsNaN", .since = 9},
    {"LRN", .since = 1},
    {"LSTM", 1, .translate = ebb_onnx_recurrent},
    {"LayerNormalization", .since = 1}, /* standard since 17; ONNX Runtime writes it earlier */
    {"LeakyRelu", .since = 1},
    {"Less", 1, LEGACY_BROADCAST}, {"Less", .since = 7},
    {"LessOrEqual", .since = 12},
    {"LinearAttention", .since = 27},
    {"Log", .since = 1},
    {"LogSoftmax", 1, ebb_onnx_softmax_1, .most_inputs = 1, .needs_types = true},
    {"LogSoftmax", .since = 13},
    {"Loop", .since = 1},
    {"LpNormalization", .since = 1},
    {"LpPool", .since = 2},
    {"MatMul", .since = 1},
    {"MatMulInteger", .since = 10},
    {"Max", .since = 1},
    {"MaxPool", .since = 1},
    {"MaxRoiPool", .since = 1},
    {"MaxUnpool", 9, ebb_onnx_max_unpool, .most_inputs = 3},
    {"Mean", .since = 1},
    {"MeanVarianceNormalization", 9, ebb_onnx_mean_variance_normalization, .most_inputs = 1,
     .needs_types = true, .lists = {"axes"}},
    {"MelWeightMatrix", .since = 17},
    {"Min", .since = 1},
    {"Mish", .since = 18},
    {"Mod", .since = 10},
    {"Mul", 1, LEGACY_BROADCAST}, {"Mul", .since = 7},
    {"Multinomial", .since = 7},
    {"Neg", .since = 1},
    {"NegativeLogLikelihoodLoss", .since = 12},
    {"NonMaxSuppression", .since = 10},
    {"NonZero", .since = 9},
    {"Not", .since = 1},
    {"OneHot", .since = 9},
    {"Optional", 15, .translate = ebb_onnx_optional},
    {"OptionalGetElement", .since = 15},
    {"OptionalHasElement", .since = 15},
    {"Or", 1, LEGACY_BROADCAST}, {"Or", .since = 7},
    {"PRelu", 1, ebb_onnx_prelu_1, .most_inputs = 2, .needs_types = true}, {"PRelu", .since = 7},
    {"Pad", 2, ebb_onnx_pad_2, .most_inputs = 1, .needs_types = true, .lists = {"pads"}},
    {"Pad", .since = 11},
    {"Pow", 1, LEGACY_BROADCAST}, {"Pow", .since = 7},
    {"QLinearConv", .since = 10},
    {"QLinearMatMul", .since = 10},
    {"QuantizeLinear", 10, .translate = ebb_onnx_output_dtype},
    {"RMSNormalization", .since = 23},
    {"RNN", 1, .translate = ebb_onnx_recurrent},
    {"RandomNormal", .since = 1},
    {"RandomNormalLike", .since = 1},
    {"RandomUniform", .since = 1},
    {"RandomUniformLike", .since = 1},
    {"Range", .since = 11},
    {"Reciprocal", .since = 1},
    {"ReduceL1", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceL1", .since = 18},
    {"ReduceL2", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceL2", .since = 18},
    {"ReduceLogSum", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceLogSum", .since = 18},
    {"ReduceLogSumExp", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceLogSumExp", .since = 18},
    {"ReduceMax", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceMax", .since = 18},
    {"ReduceMean", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceMean", .since = 18},
    {"ReduceMin", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceMin", .since = 18},
    {"ReduceProd", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceProd", .since = 18},
    {"ReduceSum", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceSum", .since = 13},
    {"ReduceSumSquare", 1, .most_inputs = 1, .lists = {"axes"}}, {"ReduceSumSquare", .since = 18},
    {"Relu", .since = 1},
    {"Reshape", 1, .most_inputs = 1, .lists = {"shape"}}, {"Reshape", .since = 5},
    {"Resize", 10, ebb_onnx_resize_10, .most_inputs = 2},
    {"Resize", 11, ebb_onnx_resize, .most_inputs = 4},
    {"ReverseSequence", .since = 10},
    {"RoiAlign", 10, ebb_onnx_roi_align_10, .most_inputs = 3}, {"RoiAlign", .since = 16},
    {"RotaryEmbedding", .since = 23},
    {"Round", .since = 11},
    {"STFT", .since = 17},
    {"Scatter", 9, ebb_onnx_scatter, .most_inputs = 3},
    {"ScatterElements", .since = 11},
    {"ScatterND", .since = 11},
    {"Selu", 1, ebb_onnx_selu_1, .most_inputs = 1}, {"Selu", .since = 6},
    {"SequenceAt", .since = 11},
    {"SequenceConstruct", .since = 11},
    {"SequenceEmpty", 11, .translate = ebb_onnx_sequence_empty},
    {"SequenceErase", .since = 11},
    {"SequenceInsert", .since = 11},
    {"SequenceLength", .since = 11},
    {"Scan", 8, .translate = ebb_onnx_scan_8}, {"Scan", 9, .translate = ebb_onnx_scan},
    {"Shape", .since = 1},
    {"Shrink", .since = 9},
    {"Sigmoid", .since = 1},
    {"Sign", .since = 9},
    {"Sin", .since = 7},
    {"Sinh", .since = 9},
    {"Size", .since = 1},
    {"Slice", 1, .most_inputs = 1, .lists = {"starts", "ends", "axes"}}, {"Slice", .since = 10},
    {"Softmax", 1, ebb_onnx_softmax_1, .most_inputs = 1, .needs_types = true},
    {"Softmax", .since = 13},
    {"SoftmaxCrossEntropyLoss", 12, ebb_onnx_softmax_cross_entropy_loss, .most_inputs = 3},
    {"Softplus", .since = 1},
    {"Softsign", .since = 1},
    {"SpaceToDepth", .since = 1},
    {"Split", 2, ebb_onnx_split_2, .most_inputs = 1, .lists = {"split"}},
    {"Split", 13, ebb_onnx_split_2, .most_inputs = 2},
    {"Split", .since = 18},
    {"SplitToSequence", .since = 11},
    {"Sqrt", .since = 1},
    {"Squeeze", 1, ebb_onnx_squeeze_1, .most_inputs = 1, .lists = {"axes"}},
    {"Squeeze", .since = 13},
    {"Sub", 1, LEGACY_BROADCAST}, {"Sub", .since = 7},
    {"Sum", .since = 1},
    {"Swish", .since = 24},
    {"Tan", .since = 7},
    {"Tanh", .since = 1},
    {"TensorScatter", .since = 24},
    {"TfIdfVectorizer", .since = 9},
    {"ThresholdedRelu", .since = 10},
    {"Tile", .since = 6},
    {"TopK", 1, ebb_onnx_top_k_1, .most_inputs = 1}, {"TopK", .since = 10},
    {"Transpose", .since = 1},
    {"Trilu", .since = 14},
    {"Unique", .since = 11},
    {"Unsqueeze", 1, .most_inputs = 1, .lists = {"axes"}}, {"Unsqueeze", .since = 13},
    {"Upsample", 1, ebb_onnx_upsample_1, .most_inputs = 1},
    {"Upsample", 7, ebb_onnx_upsample_7, .most_inputs = 1},
    {"Upsample", 9, ebb_onnx_upsample, .most_inputs = 2},
    {"Where", .since = 9},
    {"Xor", 1, LEGACY_BROADCAST}, {"Xor", .since = 7},
    /* clang-format on */
};

const ebb_onnx_version *ebb_onnx_find_version(const char *op, int64_t opset) {
    const ebb_onnx_version *found = NULL;
    for (size_t i = 0; i < EBB_COUNT_OF(versions); i++) {
        if (versions[i].since <= opset && strcmp(versions[i].op, op) == 0) {
            found = &versions[i];
        }
    }
    return found;
}

static ebb_status move_list(ebb_onnx_draft *draft, const char *name, size_t index) {
    ebb_onnx_attribute *list = NULL;
    EBB_TRY(
        ebb_onnx_take_attribute(&draft->attributes, name, EBB_ATTRIBUTE_INTS, &list, draft->error));
    if (list) {
        ebb_value *constant = NULL;
        EBB_TRY(ebb_onnx_make_constant(draft, EBB_INT64, list->value.ints, list->value.count,
                                       &constant));
        ebb_onnx_set_input(draft, index, constant);
    }
    return EBB_OK;
}

ebb_status ebb_onnx_translate(const ebb_onnx_version *version, ebb_onnx_draft *draft) {
    if (version->most_inputs && !draft->inputs[0]) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL, "input 0 is missing");
    }
    if (version->most_inputs && draft->input_count > version->most_inputs) {
        return EBB_FAIL(draft->error, EBB_ERROR_MODEL,
                        "has %zu inputs, but takes at most %u in opset %d", draft->input_count,
                        version->most_inputs, (int)draft->importer->opset);
    }
    if (draft->importer->opset < 6) { /* a hint on reusing memory, which many ops had */
        ebb_onnx_remove_attribute(&draft->attributes, "consumed_inputs");
    }
    for (size_t i = 0; i < EBB_COUNT_OF(version->lists) && version->lists[i]; i++) {
        EBB_TRY(move_list(draft, version->lists[i], 1 + i));
    }
    return version->translate ? version->translate(draft) : EBB_OK;
}
