/* The shape rules of the ops that have no window. */
#include "tests/ops/cases.h"

static void broadcasting_aligns_last_axes(void **state) {
    static const rule_case cases[] = {
        {"Add", "2x1x4 3x1", "2x3x4"},
        {"Mul", "scalar 0x3", "0x3"},
        {"Sub", "1x3 0x1", "0x3"},
        {"Pow", "2x3 l:3", "2x3"},
        {"Where", "b:2x1 3 scalar", "2x3"},
        {"Sum", "2x1x1 3x1 4", "2x3x4"},
        {"Max", "5", "5"},
        {"Add", "2x3 2", "!shapes 2x3 and 2 do not broadcast"},
        {"Add", "0 2", "!do not broadcast"},
        {"Pow", "2 b:2", "!exponent"},
    };
    CHECK_CASES(state, cases);
}

static void broadcasting_keeps_a_symbol_only_where_it_is_sure(void **state) {
    static const rule_case cases[] = {
        {"Add", "NxCxH 1xCx1", "NxCxH"},
        {"Add", "1xC NxC", "NxC"},
        {"Add", "NxH 4xW", "4x?"},
        {"Less", "N 0", "0"},
    };
    CHECK_CASES(state, cases);
}

static void side_inputs_never_enlarge_the_result(void **state) {
    static const rule_case cases[] = {
        {"PRelu", "2x3x4 3x1", "2x3x4"},
        {"PRelu", "2x1x4 3x1", "!slope has shape 3x1"},
        {"PRelu", "4 1x4", "!slope"},
        {"Clip", "2x3 scalar 1", "2x3"},
        {"Clip", "2x3 _ scalar", "2x3"},
        {"Clip", "2x3 3", "!min must be a single element"},
        {"Clip", "2x3 _ 0", "!max must be a single element"},
    };
    CHECK_CASES(state, cases);
}

static void each_link_of_a_chain_is_described_and_reads_what_exists(void **state) {
#define CHAIN "ebb.FusedElementwise ops=Mul,Relu "
#define NUMBERS " alphas=[0.0,0.0] betas=[0.0,0.0]"
#define SIDES "left=[0,-1] right=[1,-1]"
    static const rule_case cases[] = {
        {CHAIN SIDES NUMBERS, "2x1x4 3x1", "2x3x4"},
        {CHAIN SIDES NUMBERS, "NxC scalar", "NxC"},
        {CHAIN SIDES NUMBERS, "2x4 3", "!broadcast"},
        {CHAIN SIDES NUMBERS, "d:4 d:4", "!float32"},
        {CHAIN SIDES NUMBERS, "4", "!must name inputs"},
        {CHAIN "left=[-1,-1] right=[1,-1]" NUMBERS, "4 4", "!must name inputs"},
        {CHAIN "left=[0,-1] right=[-1,-1]" NUMBERS, "4 4", "!must name inputs"},
        {CHAIN "left=[0,-2] right=[1,-1]" NUMBERS, "4 4", "!must name inputs"},
        {CHAIN "left=[0,-1] right=[1,2]" NUMBERS, "4 4", "!must name inputs"},
        {CHAIN "left=[0] right=[1,-1]" NUMBERS, "4 4", "!one entry for each"},
        {CHAIN "left=[0,-1] right=[1,-1,0]" NUMBERS, "4 4", "!one entry for each"},
        {CHAIN SIDES " alphas=[0.0] betas=[0.0,0.0]", "4 4", "!one entry for each"},
        {CHAIN SIDES " alphas=[0.0,0.0] betas=[0.0]", "4 4", "!one entry for each"},
        {CHAIN SIDES " alphas=[0.0,0.0]", "4 4", "!betas"},
        {"ebb.FusedElementwise " SIDES NUMBERS, "4 4", "!ops"},
    };
    CHECK_CASES(state, cases);
}

static void casts_keep_the_shape_and_need_a_known_type(void **state) {
    static const rule_case cases[] = {
        {"Cast to=7", "l:4", "4"},
        {"Cast to=10", "NxC", "NxC"},
        {"Cast to=8", "4", "!element type 8"},
        {"Cast to=4294967297", "4", "!element type 4294967297"},
        {"ebb.Reorder", "Nx3xHxW", "Nx3xHxW"},
        {"ebb.Transfer", "b:2x0", "2x0"},
    };
    CHECK_CASES(state, cases);
}

static void matrix_products_follow_numpy(void **state) {
    static const rule_case cases[] = {
        {"MatMul", "2x3 3x4", "2x4"},
        {"MatMul", "3 3", "scalar"},
        {"MatMul", "3 5x3x4", "5x4"},
        {"MatMul", "5x2x3 3", "5x2"},
        {"MatMul", "7x1x2x3 5x3x4", "7x5x2x4"},
        {"MatMul", "2x0 0x4", "2x4"},
        {"MatMul", "NxLx8 8x4", "NxLx4"},
        {"MatMul", "2x3 1x4", "!inner sizes"},
        {"MatMul", "2x2x3 3x3x4", "!batches"},
        {"MatMul", "scalar 3", "!A must have a rank from 1"},
        {"Gemm", "2x3 3x4 4", "2x4"},
        {"Gemm transA=1 transB=1", "3x2 4x3 2x1", "2x4"},
        {"Gemm transB=1", "2x3 3x4", "!inner sizes"},
        {"Gemm transB=2", "2x3 4x3", "!transB must be 0 or 1"},
        {"Gemm", "1x3 3x4 2x4", "!C has shape 2x4"},
        {"Gemm", "1x2x3 3x4", "!A must have rank 2"},
    };
    CHECK_CASES(state, cases);
}

static void a_fused_matmul_takes_an_exact_bias_and_residual(void **state) {
    static const rule_case cases[] = {
        {"ebb.FusedMatMul activation=Gelu", "5x2x3 3x4 4 5x2x4", "5x2x4"},
        {"ebb.FusedMatMul transB=1", "NxLx3 4x3 _ NxLx4", "NxLx4"},
        {"ebb.FusedMatMul", "3 3x4", "!A must have a rank from 2"},
        {"ebb.FusedMatMul", "2x3 1x3x4", "!B must have rank 2"},
        {"ebb.FusedMatMul", "2x3 3x4 1", "!the bias must have shape 4"},
        {"ebb.FusedMatMul", "2x3 3x4 4 1x4", "!the residual must have shape 2x4"},
        {"ebb.FusedMatMul activation=Clip alpha=6.0 beta=0.0", "2x3 3x4", "!is empty"},
    };
    CHECK_CASES(state, cases);
}

static void normalisations_check_their_parameters(void **state) {
    static const rule_case cases[] = {
        {"BatchNormalization", "2x3x4 3 3 d:3 d:3", "2x3x4"},
        {"BatchNormalization", "5 1 1 1 1", "5"},
        {"BatchNormalization", "NxCxH 3 3 3 3", "Nx3xH"},
        {"BatchNormalization", "2x3x4 3 3 3 1", "!input_var must have shape 3"},
        {"BatchNormalization", "NxC 3 4 3 3", "!B must have shape 3"},
        {"BatchNormalization", "2x3 3 3 l:3 l:3", "!must be floats"},
        {"BatchNormalization training_mode=1", "2x3 3 3 3 3", "!training_mode"},
        {"LayerNormalization", "2x3x4 4 4", "2x3x4"},
        {"LayerNormalization axis=1 stash_type=1 ->3", "2x3x4 3x4", "2x3x4 2x1x1 2x1x1"},
        {"LayerNormalization", "2x3x4 3", "!Scale has shape 3"},
        {"LayerNormalization", "2x3x4 4 5", "!B has shape 5"},
        {"LayerNormalization axis=3", "2x3x4 4", "!axis 3 is out of range for rank 3"},
        {"LayerNormalization stash_type=7 ->2", "2x4 4", "!stash_type"},
        {"Softmax axis=0", "0x3", "0x3"},
        {"LogSoftmax", "scalar", "!axis -1 is out of range for rank 0"},
    };
    CHECK_CASES(state, cases);
}

static void reductions_collapse_the_named_axes(void **state) {
    static const rule_case cases[] = {
        {"ReduceSum", "2x3x4 [0,-1]", "1x3x1"},
        {"ReduceMean keepdims=0", "2x3x4 [1]", "2x4"},
        {"ReduceMax keepdims=0", "b:2x3", "scalar"},
        {"ReduceMin", "2x0 [1]", "2x1"},
        {"ReduceProd", "2x3 []", "1x1"},
        {"ReduceL2 noop_with_empty_axes=1 keepdims=0", "2x3 []", "2x3"},
        {"ReduceSum", "scalar", "scalar"},
        {"ReduceSum", "Nx1x4 l:1", "?x1x?"},
        {"ReduceSum keepdims=0", "Nx3x4 l:2", "?"},
        {"ReduceSum keepdims=0", "Nx3x4 l:K", "*"},
        {"ReduceSum", "2x3 [1,-1]", "!names axis 1 twice"},
        {"ReduceSum", "2x3 [2]", "!out of range"},
        {"ArgMax axis=-1 keepdims=0", "2x3", "2"},
        {"ArgMin", "2x3", "1x3"},
        {"ArgMax axis=1", "0x0", "0x1"},
        {"ArgMax axis=1", "2x0", "!no element to choose"},
    };
    CHECK_CASES(state, cases);
}

static void resize_rounds_scaled_sizes_down(void **state) {
    static const rule_case cases[] = {
        {"Resize", "1x2x3x4 _ f:[1,1,2,3]", "1x2x6x12"},
        {"Resize mode=linear", "1x1x5x10 f:[] f:[1,1,0.5,0.7]", "1x1x2x7"},
        {"Resize axes=[-1,2]", "1x2x3x4 _ f:[1.5,0.1]", "1x2x0x6"},
        {"Resize", "16777217 _ f:[1]", "16777217"},
        {"Resize", "0x2 _ f:[1,2]", "0x4"},
        {"Resize", "NxCxHxW _ f:[1,1,2,1.5]", "NxCx?x?"},
        {"Resize axes=[1]", "Nx4 _ 1", "Nx?"},
        {"Resize", "2x2 _ f:[2]", "!scales must have shape 2"},
        {"Resize", "2 _ f:[nan]", "!not nan"},
        {"Resize", "2 _ f:[inf]", "!not inf"},
        {"Resize", "2 _ f:[0]", "!above 0"},
        {"Resize", "2 _ f:[-2]", "!above 0"},
        {"Resize", "1000000000 _ f:[1000000.5]", "!too large"},
    };
    CHECK_CASES(state, cases);
}

static void resize_takes_sizes_in_place_of_scales(void **state) {
    static const rule_case cases[] = {
        {"Resize", "1x2x3x4 f:[] f:[] [1,2,7,8]", "1x2x7x8"},
        {"Resize", "1x2 _ f:[1,2] []", "1x4"},
        {"Resize axes=[2,3] keep_aspect_ratio_policy=not_larger", "1x1x2x4 _ _ [1,3]", "1x1x1x2"},
        {"Resize axes=[2,3] keep_aspect_ratio_policy=not_smaller", "1x1x2x4 _ _ [1,3]", "1x1x2x3"},
        {"Resize keep_aspect_ratio_policy=not_larger", "0x4 _ _ [0,3]", "!aspect ratio"},
        {"Resize", "2x2 _ _ [4]", "!sizes must have shape 2"},
        {"Resize", "2 _ _ [-1]", "!sizes is [-1]"},
        {"Resize", "0x2 _ _ [1,2]", "!an empty input"},
        {"Resize", "2 _ f:[2] [4]", "!exactly one"},
        {"Resize", "2 _ f:[]", "!exactly one"},
        {"Resize axes=[0,0]", "2x2 _ _ [3,4]", "!twice"},
    };
    CHECK_CASES(state, cases);
}

static void only_a_cropping_resize_needs_a_region(void **state) {
    static const rule_case cases[] = {
        {"Resize", "2x2 1 f:[2,2]", "4x4"},
        {"Resize coordinate_transformation_mode=tf_crop_and_resize axes=[1]", "2x2 2 _ [3]", "2x3"},
        {"Resize coordinate_transformation_mode=tf_crop_and_resize", "2x2 2 _ [3,3]",
         "!roi must have shape 4"},
        {"Resize coordinate_transformation_mode=tf_crop_and_resize", "2x2 _ _ [3,3]",
         "!needs the roi"},
    };
    CHECK_CASES(state, cases);
}

static void reshape_keeps_the_element_count(void **state) {
    static const rule_case cases[] = {
        {"Reshape", "2x3x4 [4,-1]", "4x6"},
        {"Reshape", "2x3x4 [0,-1,2]", "2x6x2"},
        {"Reshape", "1x1 []", "scalar"},
        {"Reshape", "scalar [-1]", "1"},
        {"Reshape", "0x3x4 [-1,4]", "0x4"},
        {"Reshape", "0x3x4 [0,-1]", "0x12"},
        {"Reshape allowzero=1", "0x3 [5,0]", "5x0"},
        {"Reshape", "2x3 [4,2]", "!shape 2x3 cannot be reshaped to [4, 2]"},
        {"Reshape", "2x3 [4,-1]", "!cannot be reshaped"},
        {"Reshape", "2x3 [-1,-1]", "!cannot be reshaped"},
        {"Reshape", "6 [6,0]", "!cannot be reshaped"},
        {"Reshape", "2x3 [-2,3]", "!must be from -1"},
        {"Reshape allowzero=1", "0x3 [0,-1]", "!cannot be reshaped"},
        {"Reshape may_allow_zero=1", "0x3 [0,0]", "0x3"},
        {"Reshape may_allow_zero=1", "2x3 [5,0]", "!cannot be reshaped"},
        {"Reshape", "0 [4294967296,4294967296]", "!cannot be reshaped"},
        {"Reshape", "0 [4294967296,4294967296,-1]", "!cannot be reshaped"},
    };
    CHECK_CASES(state, cases);
}

static void reshape_says_what_it_can_at_load(void **state) {
    static const rule_case cases[] = {
        {"Reshape", "NxLx384 [0,0,-1,32]", "NxLx12x32"},
        {"Reshape", "Nx8x1x1 [-1,8]", "Nx8"},
        {"Reshape", "NxLx8 [-1,8]", "?x8"},
        {"Reshape", "NxL l:3", "?x?x?"},
        {"Reshape", "NxL l:K", "*"},
        {"Reshape", "NxL l:17", "!rank 17"},
        {"Reshape", "NxL l:1000", "!1000 values"},
        {"Reshape", "NxL l:2x2", "!shape must have a rank from 0 to 1"},
    };
    CHECK_CASES(state, cases);
}

static void other_views_add_drop_and_join_axes(void **state) {
    static const rule_case cases[] = {
        {"Identity", "b:Nx2", "Nx2"},
        {"Flatten", "2x3x4", "2x12"},
        {"Flatten axis=0", "scalar", "1x1"},
        {"Flatten axis=3", "2x3x4", "24x1"},
        {"Flatten axis=-1", "2x0x4", "0x4"},
        {"Flatten", "Nx1xCx1", "NxC"},
        {"Flatten axis=4", "2x3x4", "!out of range"},
        {"Squeeze", "1x3x1", "3"},
        {"Squeeze", "1x3x1 [-1]", "1x3"},
        {"Squeeze", "Nx3 [0]", "3"},
        {"Squeeze", "Nx1", "*"},
        {"Squeeze", "Nx1x3 l:1", "?x?"},
        {"Squeeze", "1x3 [1]", "!cannot be squeezed"},
        {"Unsqueeze", "3x4 [-1,0]", "1x3x4x1"},
        {"Unsqueeze", "l:scalar (0)", "1"},
        {"Unsqueeze", "NxC l:2", "?x?x?x?"},
        {"Unsqueeze", "3 [0,-3]", "!twice"},
        {"Unsqueeze", "3 [2]", "!out of range"},
        {"Unsqueeze", "1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1 [0]", "!rank 17"},
    };
    CHECK_CASES(state, cases);
}

static void transpose_needs_a_permutation(void **state) {
    static const rule_case cases[] = {
        {"Transpose", "2x3x4", "4x3x2"},
        {"Transpose perm=[1,2,0]", "2x0x4", "0x4x2"},
        {"Transpose perm=[0,2,1]", "NxCxL", "NxLxC"},
        {"Transpose perm=[0,1]", "2x3x4", "!perm must have length 3"},
        {"Transpose perm=[0,0]", "2x3", "!twice"},
        {"Transpose perm=[-1,0]", "2x3", "!from 0 to 1"},
    };
    CHECK_CASES(state, cases);
}

static void concat_adds_up_one_axis(void **state) {
    static const rule_case cases[] = {
        {"Concat axis=0", "l:1 l:2 l:0", "3"},
        {"Concat axis=-1", "2x3 2x4", "2x7"},
        {"Concat axis=1", "Nx3xH Mx4x5", "Nx7x5"},
        {"Concat axis=0", "N 0", "N"},
        {"Concat axis=0", "N M", "?"},
        {"Concat axis=0", "2x3 2x1", "!but has shape 2x1"},
        {"Concat axis=0", "2x3 3", "!but has shape 3"},
        {"Concat axis=0", "scalar", "!out of range"},
    };
    CHECK_CASES(state, cases);
}

static void split_parts_cover_the_axis_exactly(void **state) {
    static const rule_case cases[] = {
        {"Split axis=1 ->3", "2x6 [1,0,5]", "2x1 2x0 2x5"},
        {"Split num_outputs=3 ->3", "7x2", "3x2 3x2 1x2"},
        {"Split num_outputs=3 ->3", "4", "2 2 0"},
        {"Split num_outputs=2 ->2", "0", "0 0"},
        {"Split ->2", "5", "3 2"},
        {"Split ->1", "N", "N"},
        {"Split axis=1 ->2", "NxC [1,2]", "Nx1 Nx2"},
        {"Split axis=1 ->2", "Nx3 l:2", "Nx? Nx?"},
        {"Split ->2", "6 [2,3]", "!add up to 5"},
        {"Split ->2", "6 [7,-1]", "!size -1"},
        {"Split ->2", "6 [2,2,2]", "!split must have shape 2"},
        {"Split num_outputs=4 ->4", "5", "!cannot be split into 4"},
        {"Split num_outputs=3 ->2", "6", "!num_outputs is 3"},
        {"Split num_outputs=2 ->2", "6 [3,3]", "!only one of"},
    };
    CHECK_CASES(state, cases);
}

static void slice_clamps_extreme_bounds(void **state) {
    static const rule_case cases[] = {
        {"Slice", "l:4 [1] [3]", "2"},
        {"Slice", "10x20 i:[-3] i:[100] i:[-1]", "10x3"},
        {"Slice", "10x20 [0,1] [10,20] _ [3,2]", "4x10"},
        {"Slice", "10 [min] [max]", "10"},
        {"Slice", "10 [max] [min] _ [-1]", "10"},
        {"Slice", "10 [max] [min] _ [min]", "1"},
        {"Slice", "10 [min] [max] _ [max]", "1"},
        {"Slice", "10 [8] [1] _ [-3]", "3"},
        {"Slice", "10 [-20] [-20] _ [-1]", "1"},
        {"Slice", "10 [5] [2]", "0"},
        {"Slice", "10 [2] [5] _ [-1]", "0"},
        {"Slice", "0 [-1] [min] _ [-1]", "0"},
        {"Slice", "2x3 [] []", "2x3"},
        {"Slice", "10 [0] [5] _ [0]", "!no step may be 0"},
        {"Slice", "10x10 [0,0] [5]", "!ends must have length 2"},
        {"Slice", "10 [0,0] [5,5]", "!too many"},
        {"Slice", "10x10 [0,0] [5,5] [1,-1]", "!twice"},
    };
    CHECK_CASES(state, cases);
}

static void slice_keeps_the_axes_that_it_leaves_whole(void **state) {
    static const rule_case cases[] = {
        {"Slice", "NxLx8 [0,0] [max,4] [1,2]", "NxLx4"},
        {"Slice", "NxL [-1] [min] [1] [-1]", "NxL"},
        {"Slice", "NxL [0] [4] [1]", "Nx?"},
        {"Slice", "Nx512 [0] l:1 [1]", "Nx?"},
        {"Slice", "NxL l:1 l:1", "?xL"},
        {"Slice", "NxL [0] [1] l:1", "?x?"},
    };
    CHECK_CASES(state, cases);
}

static void gather_puts_the_indices_in_place_of_an_axis(void **state) {
    static const rule_case cases[] = {
        {"Gather", "l:4 (2)", "scalar"},
        {"Gather axis=1", "2x3x4 i:5x6", "2x5x6x4"},
        {"Gather axis=-1", "2x3 l:0", "2x0"},
        {"Gather", "100x8 l:NxL", "NxLx8"},
        {"Gather", "scalar (0)", "!out of range"},
        {"Gather", "1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1 l:1x1", "!rank 17"},
    };
    CHECK_CASES(state, cases);
}

static void expand_and_tile_repeat_their_input(void **state) {
    static const rule_case cases[] = {
        {"Expand", "3x1 [2,1,4]", "2x3x4"},
        {"Expand", "3x1 [0]", "3x0"},
        {"Expand", "Nx1 [1,4]", "Nx4"},
        {"Expand", "3x1 l:3", "?x3x?"},
        {"Expand", "3 [2]", "!do not broadcast"},
        {"Expand", "1 [-1]", "!shape is [-1]"},
        {"Tile", "2x3 [2,0]", "4x0"},
        {"Tile", "NxCxL [1,0,2]", "Nx0x?"},
        {"Tile", "2x3 [2]", "!repeats must have length 2"},
        {"Tile", "2 [-1]", "!repeats is [-1]"},
        {"Tile", "1048576 [140737488355328]", "!too large"},
    };
    CHECK_CASES(state, cases);
}

static void pad_crops_with_negative_widths(void **state) {
    static const rule_case cases[] = {
        {"Pad", "2x3 [0,1,2,3]", "4x7"},
        {"Pad mode=reflect", "2x5 [-1,2] scalar i:[-1]", "2x6"},
        {"Pad", "3 [-3,2]", "2"},
        {"Pad mode=edge", "0x3 [0,1,0,1]", "0x5"},
        {"Pad", "NxCxL [0,1,1,0,-1,1]", "NxCx?"},
        {"Pad", "NxL l:2 _ [1]", "Nx?"},
        {"Pad", "3 [-2,-2]", "!crop more"},
        {"Pad", "3 [-4,4]", "!crop more"},
        {"Pad mode=reflect", "2x0 [0,1,0,0]", "!no element to copy"},
        {"Pad mode=wrap", "3 [-3,1]", "!no element to copy"},
        {"Pad", "2x3 [1,1]", "!pads must have length 4"},
        {"Pad", "3 [max,max]", "!must be from"},
        {"Pad", "3 [1,1] 2", "!constant_value must be a single element"},
    };
    CHECK_CASES(state, cases);
}

static void shape_and_size_are_static_for_any_dims(void **state) {
    static const rule_case cases[] = {
        {"Shape", "NxCxH", "3"},
        {"Shape", "scalar", "0"},
        {"Shape start=-2", "2x3x4", "2"},
        {"Shape start=1 end=-1", "2x3x4", "1"},
        {"Shape start=2 end=1", "2x3x4", "0"},
        {"Shape start=-9 end=9", "2x3x4", "3"},
        {"Size", "NxC", "scalar"},
        {"NonZero", "b:Nx3x4", "3x?"},
    };
    CHECK_CASES(state, cases);
}

static void generated_tensors_have_a_bounded_size(void **state) {
    static const rule_case cases[] = {
        {"ConstantOfShape", "[2,0] l:scalar", "2x0"},
        {"ConstantOfShape", "[] scalar", "scalar"},
        {"ConstantOfShape", "l:2 scalar", "?x?"},
        {"ConstantOfShape", "[-2] scalar", "!shape is [-2]"},
        {"ConstantOfShape", "[2] 2", "!value must be a single element"},
        {"Range", "(3) (10) (3)", "3"},
        {"Range", "i:(10) i:(4) i:(-2)", "3"},
        {"Range", "(4) (4) (1)", "0"},
        {"Range", "(0) (4) (-1)", "0"},
        {"Range", "(min) (max) (max)", "3"},
        {"Range", "(max) (min) (min)", "2"},
        {"Range", "(9007199254740992) (9007199254740993) (1)", "1"},
        {"Range", "f:(0) f:(1) f:(0.3)", "4"},
        {"Range", "f:(0) f:(-inf) f:(1)", "0"},
        {"Range", "(0) l:scalar (1)", "?"},
        {"Range", "(0) (4) (0)", "!delta must not be 0"},
        {"Range", "(min) (max) (1)", "!does not end"},
        {"Range", "f:(0) f:(nan) f:(1)", "!does not end"},
        {"Range", "[0,1] (4) (1)", "!start must be a single element"},
    };
    CHECK_CASES(state, cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(broadcasting_aligns_last_axes),
        TRIAL_TEST(broadcasting_keeps_a_symbol_only_where_it_is_sure),
        TRIAL_TEST(side_inputs_never_enlarge_the_result),
        TRIAL_TEST(each_link_of_a_chain_is_described_and_reads_what_exists),
        TRIAL_TEST(casts_keep_the_shape_and_need_a_known_type),
        TRIAL_TEST(matrix_products_follow_numpy),
        TRIAL_TEST(a_fused_matmul_takes_an_exact_bias_and_residual),
        TRIAL_TEST(normalisations_check_their_parameters),
        TRIAL_TEST(reductions_collapse_the_named_axes),
        TRIAL_TEST(resize_rounds_scaled_sizes_down),
        TRIAL_TEST(resize_takes_sizes_in_place_of_scales),
        TRIAL_TEST(only_a_cropping_resize_needs_a_region),
        TRIAL_TEST(reshape_keeps_the_element_count),
        TRIAL_TEST(reshape_says_what_it_can_at_load),
        TRIAL_TEST(other_views_add_drop_and_join_axes),
        TRIAL_TEST(transpose_needs_a_permutation),
        TRIAL_TEST(concat_adds_up_one_axis),
        TRIAL_TEST(split_parts_cover_the_axis_exactly),
        TRIAL_TEST(slice_clamps_extreme_bounds),
        TRIAL_TEST(slice_keeps_the_axes_that_it_leaves_whole),
        TRIAL_TEST(gather_puts_the_indices_in_place_of_an_axis),
        TRIAL_TEST(expand_and_tile_repeat_their_input),
        TRIAL_TEST(pad_crops_with_negative_widths),
        TRIAL_TEST(shape_and_size_are_static_for_any_dims),
        TRIAL_TEST(generated_tensors_have_a_bounded_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
