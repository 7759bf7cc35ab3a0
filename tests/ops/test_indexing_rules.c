/* The shape rules of the ops that scatter, select, rearrange and sample. */
#include "tests/ops/cases.h"

static void indices_must_suit_the_data(void **state) {
    static const rule_case cases[] = {
        {"GatherElements axis=1", "2x3 l:1x7", "1x7"},
        {"GatherElements", "NxC i:MxC", "MxC"},
        {"GatherElements axis=1", "2x3 l:3x1", "!exceed data of shape 2x3 on axis 0"},
        {"GatherElements", "2x3 l:3", "!indices must have rank 2"},
        {"ScatterElements axis=-1", "2x3 l:2x5 2x5", "2x3"},
        {"ScatterElements", "2x3 l:2x3 2x1", "!updates must have shape 2x3"},
        {"GatherND", "2x3x4 l:5x6x2", "5x6x4"},
        {"GatherND", "2x3 l:2", "scalar"},
        {"GatherND batch_dims=1", "NxCxH l:NxKx1", "NxKxH"},
        {"GatherND batch_dims=1", "2x3x4 l:3x1", "!differ on batch axis 0"},
        {"GatherND batch_dims=1", "2x3 l:2x2", "!name more axes"},
        {"GatherND batch_dims=2", "2x3x4 l:2x1", "!batch_dims is 2"},
        {"ScatterND", "2x3x4 l:5x1 5x3x4", "2x3x4"},
        {"ScatterND", "2x3x4 l:5x1 5x4", "!updates must have shape 5x3x4"},
        {"TensorScatter", "2x8x4 2x3x4 l:2", "2x8x4"},
        {"TensorScatter", "2x8x4 2x9x4", "!longer than a cache"},
        {"TensorScatter", "2x8x4 2x3x5", "!update must have shape"},
        {"TensorScatter", "2x8x4 2x3x4 l:1", "!write_indices"},
        {"TensorScatter", "2x8 2x8", "!axis 0 is the batch"},
    };
    CHECK_CASES(state, cases);
}

static void selections_say_what_is_known_without_the_data(void **state) {
    static const rule_case cases[] = {
        {"TopK axis=0", "5x3 [2]", "2x3"},
        {"TopK", "NxC [2]", "Nx2"},
        {"TopK", "5x3 [4]", "!K is [4]"},
        {"TopK", "5x3 [1,1]", "!K must be a single element"},
        {"Compress axis=1", "NxCx4 b:K", "Nx?x4"},
        {"Compress", "2x3 b:2x3", "!condition must have rank 1"},
        {"Unique", "NxC", "?"},
        {"Unique axis=2", "2x3", "!axis 2 is out of range"},
        {"NonMaxSuppression", "NxKx4 NxCxK", "?x3"},
        {"NonMaxSuppression", "1x5x3 1x2x5", "!boxes must have shape"},
        {"NonMaxSuppression", "1x5x4 1x2x6", "!scores must have shape"},
        {"NonMaxSuppression", "1x5x4 1x2x5 l:0", "!max_output_boxes_per_class"},
    };
    CHECK_CASES(state, cases);
}

static void patterns_need_matrices_or_a_depth(void **state) {
    static const rule_case cases[] = {
        {"Trilu", "2x3x4 l:scalar", "2x3x4"},
        {"Trilu", "3", "!must have a rank from 2"},
        {"Trilu", "3x3 l:2", "!k must be a single element"},
        {"EyeLike k=1", "2x3", "2x3"},
        {"EyeLike", "2x3x4", "!must have rank 2"},
        {"OneHot axis=-2", "l:2x3 (5) 2", "2x5x3"},
        {"OneHot", "l:2 (-1) 2", "!depth is [-1]"},
        {"OneHot", "l:2 (3) 3", "!values must have shape 2"},
    };
    CHECK_CASES(state, cases);
}

static void blocks_must_divide_what_they_are_cut_from(void **state) {
    static const rule_case cases[] = {
        {"DepthToSpace blocksize=2", "1x8x3x5", "1x2x6x10"},
        {"DepthToSpace blocksize=2", "1x6x3x5", "!not a multiple of 4"},
        {"DepthToSpace blocksize=0", "1x6x3x5", "!blocksize must be from 1"},
        {"SpaceToDepth blocksize=3", "1x2x3x6", "1x18x1x2"},
        {"SpaceToDepth blocksize=3", "1x2x3x7", "!axis 3 of shape 1x2x3x7"},
        {"CenterCropPad axes=[-1]", "2x3 [7]", "2x7"},
        {"CenterCropPad", "2x3 [7]", "!shape must have length 2"},
        {"ReverseSequence", "5x2x3 l:2", "5x2x3"},
        {"ReverseSequence", "5x2x3 l:5", "!sequence_lens"},
        {"ReverseSequence time_axis=1", "5x2 l:2", "!must differ"},
        {"Col2Im strides=[1,2]", "2x12x6 [4,5] [2,3]", "2x2x4x5"},
        {"Col2Im", "2x12x6 [4,5] [2,3]", "!the input must have shape ?x?x9"},
        {"Col2Im", "2x7x9 [4,5] [2,3]", "!not a multiple of 6"},
        {"Col2Im", "2x6x9 [4,5] [6]", "!block_shape must have length 2"},
        {"Col2Im", "1x1x1 [1,1,1,1] [1,1,1,1]", "!from 1 to 3 values"},
    };
    CHECK_CASES(state, cases);
}

static void places_to_sample_must_suit_the_image(void **state) {
    static const rule_case cases[] = {
        {"RoiAlign output_height=7 output_width=6", "2x3x8x8 5x4 l:5", "5x3x7x6"},
        {"RoiAlign", "NxCxHxW Rx4 l:R", "RxCx1x1"},
        {"RoiAlign", "2x3x8x8 5x5 l:5", "!rois must have shape"},
        {"RoiAlign", "2x3x8x8 5x4 l:4", "!batch_indices"},
        {"RoiAlign output_width=0", "2x3x8x8 5x4 l:5", "!height and width"},
        {"RoiAlign sampling_ratio=1025", "2x3x8x8 5x4 l:5", "!from 0 to 1024"},
        {"MaxRoiPool pooled_shape=[2,4]", "2x3x8x8 5x5", "5x3x2x4"},
        {"MaxRoiPool pooled_shape=[2]", "2x3x8x8 5x5", "!pooled_shape must have length 2"},
        {"GridSample", "2x3x8x9 2x4x5x2", "2x3x4x5"},
        {"GridSample", "2x3x8x9 2x4x5x3", "!the grid must have shape"},
        {"GridSample", "2x3x8x9 1x4x5x2", "!the grid must have shape"},
        {"AffineGrid", "2x3x4 [2,1,5,6,7]", "2x5x6x7x3"},
        {"AffineGrid", "2x3x4 [2,1,5,6]", "!theta must have shape 2x2x3"},
        {"AffineGrid", "2x1x2 [2,1,5]", "!rank from 4 to 5"},
        {"DeformConv offset_group=2", "1x4x5x5 3x4x2x2 1x16x4x4 3 1x8x4x4", "1x3x4x4"},
        {"DeformConv", "1x4x5x5 3x4x2x2 1x8x5x5", "!offset must have shape 1x8x4x4"},
        {"DeformConv", "1x4x5x5 3x4x2x2 1x8x4x4 _ 1x8x4x4", "!the mask must have shape"},
        {"DeformConv", "1x4x5x5 3x4x2x2 1x8x4x4 4", "!the bias"},
        {"DeformConv offset_group=3", "1x4x5x5 3x4x2x2 1x24x4x4", "!3 offset groups"},
    };
    CHECK_CASES(state, cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(indices_must_suit_the_data),
        TRIAL_TEST(selections_say_what_is_known_without_the_data),
        TRIAL_TEST(patterns_need_matrices_or_a_depth),
        TRIAL_TEST(blocks_must_divide_what_they_are_cut_from),
        TRIAL_TEST(places_to_sample_must_suit_the_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
