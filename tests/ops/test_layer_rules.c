/* The shape rules of attention, the normalisations by group, unpooling and the losses. */
#include "tests/ops/cases.h"

static void attention_joins_the_past_and_shares_heads(void **state) {
    static const rule_case cases[] = {
        {"Attention ->4", "2x6x5x8 2x2x7x8 2x2x7x9 5x10 2x2x3x8 2x2x3x9",
         "2x6x5x9 2x2x10x8 2x2x10x9 2x6x5x10"},
        {"Attention q_num_heads=6 kv_num_heads=2 is_causal=1 qk_matmul_output_mode=3 ->2",
         "2x5x48 2x7x16 2x7x18 b:2x1x1x4", "2x5x54 2x2x7x8"},
        {"Attention ->2", "Bx6xTx8 Bx2xSx8 Bx2xSx8", "Bx6xTx8 Bx2xSx8"},
        {"Attention", "2x5x48 2x7x16 2x7x18", "!q_num_heads must be given"},
        {"Attention q_num_heads=5 kv_num_heads=2", "2x5x48 2x7x16 2x7x18", "!divide its last axis"},
        {"Attention", "2x6x5x8 2x7x16 2x7x18", "!the key must have rank 4"},
        {"Attention", "2x6x5x8 2x4x7x8 2x4x7x9", "!do not fit together"},
        {"Attention", "2x6x5x8 2x0x7x8 2x0x7x9", "!do not fit together"},
        {"Attention", "2x6x5x8 2x2x7x4 2x2x7x9", "!do not fit together"},
        {"Attention", "2x6x5x8 2x2x7x8 2x2x6x9", "!do not fit together"},
        {"Attention", "1x6x5x8 2x2x7x8 2x2x7x9", "!do not fit together"},
        {"Attention", "2x6x5x8 2x2x7x8 2x2x7x9 5x8", "!attn_mask has shape 5x8"},
        {"Attention", "2x6x5x8 2x2x7x8 2x2x7x9 2x5x7", "!attn_mask has shape 2x5x7"},
        {"Attention", "2x6x5x8 2x2x7x8 2x2x7x9 scalar", "!attn_mask must have a rank"},
        {"Attention", "2x6x5x8 2x2x7x8 2x2x7x9 _ 2x2x3x8", "!must be given together"},
        {"Attention", "2x6x5x8 2x2x7x8 2x2x7x9 _ 2x2x3x8 2x2x4x9", "!past_value must have shape"},
        {"Attention qk_matmul_output_mode=4", "2x6x5x8 2x2x7x8 2x2x7x9", "!from 0 to 3"},
    };
    CHECK_CASES(state, cases);
}

static void states_and_angles_suit_their_tokens(void **state) {
    static const rule_case cases[] = {
        {"LinearAttention q_num_heads=4 kv_num_heads=2 ->2",
         "3x5x32 3x5x16 3x5x6 3x2x8x3 3x5x16 3x5x1", "3x5x12 3x2x8x3"},
        {"LinearAttention q_num_heads=2 kv_num_heads=2", "3x5x16 3x5x16 3x5x6 _ 3x5x2 3x5x2",
         "3x5x6"},
        {"LinearAttention q_num_heads=2 kv_num_heads=2", "3x5x16 3x5x16 3x5x6 _ 3x5x4 3x5x2",
         "!decay must have shape 3x5x16"},
        {"LinearAttention q_num_heads=1 kv_num_heads=1 update_rule=linear", "3x5x8 3x4x8 3x4x6",
         "!the query has 5 tokens"},
        {"LinearAttention q_num_heads=1 kv_num_heads=1 update_rule=linear",
         "3x5x8 3x5x8 3x5x6 3x1x6x8", "!past_state must have shape 3x1x8x6"},
        {"RotaryEmbedding", "2x3x5x8 9x4 9x4 l:2x5", "2x3x5x8"},
        {"RotaryEmbedding num_heads=3 rotary_embedding_dim=4 interleaved=1", "2x5x24 1x5x2 1x5x2",
         "2x5x24"},
        {"RotaryEmbedding", "2x3x5x7 9x3 9x3 l:2x5", "!must be even"},
        {"RotaryEmbedding rotary_embedding_dim=10", "2x3x5x8 9x5 9x5 l:2x5", "!10 of 8"},
        {"RotaryEmbedding", "2x3x5x8 9x8 9x8 l:2x5", "!cos_cache must have shape"},
        {"RotaryEmbedding", "2x3x5x8 9x4 8x4 l:2x5", "!sin_cache must have shape 9x4"},
        {"RotaryEmbedding", "2x3x5x8 9x4 9x4 l:2x4", "!position_ids has shape 2x4"},
        {"RotaryEmbedding", "2x3x5x8 2x4x4 2x4x4", "!cos_cache has shape 2x4x4"},
        {"CausalConvWithState ->2", "2x3x9 3x1x4 3 2x3x3", "2x3x9 2x3x3"},
        {"CausalConvWithState", "2x3x9 3x2x4", "!the weights must have shape"},
        {"CausalConvWithState", "2x3x9 3x1x0", "!no tap"},
        {"CausalConvWithState", "2x3x9 3x1x4 _ 2x3x4", "!past_state must have shape 2x3x3"},
    };
    CHECK_CASES(state, cases);
}

static void normalisations_and_poolings_check_their_settings(void **state) {
    static const rule_case cases[] = {
        {"GroupNormalization num_groups=3", "2x6x5 6 6", "2x6x5"},
        {"GroupNormalization num_groups=4", "2x6x5 6 6", "!does not divide into 4 groups"},
        {"InstanceNormalization", "2x6x5 6 5", "!the bias must have shape 6"},
        {"InstanceNormalization", "6 6 6", "!must have a rank from 2"},
        {"RMSNormalization axis=1", "2x6x5 6x1", "2x6x5"},
        {"RMSNormalization", "2x6x5 6", "!scale has shape 6"},
        {"LpNormalization p=1 axis=0", "2x6", "2x6"},
        {"LpNormalization p=3", "2x6", "!p must be 1 or 2"},
        {"LRN size=3", "2x6x5", "2x6x5"},
        {"LRN size=0", "2x6x5", "!size must be above 0"},
        {"LpPool kernel_shape=[2] p=3", "2x6x5", "2x6x4"},
        {"GlobalLpPool p=0", "2x6x5", "!p must be above 0"},
        {"MaxUnpool kernel_shape=[3] strides=[2] pads=[1,0]", "2x6x5 l:2x6x5", "2x6x10"},
        {"MaxUnpool kernel_shape=[3]", "2x6x5 l:2x6x5 [2,6,11]", "2x6x11"},
        {"MaxUnpool kernel_shape=[3]", "2x6x5 l:2x6x5 [2,5,11]", "!cannot be unpooled to 2x5x11"},
        {"MaxUnpool kernel_shape=[3]", "2x6x5 l:2x6x4", "!the indices must have shape 2x6x5"},
    };
    CHECK_CASES(state, cases);
}

static void a_loss_has_a_target_for_each_sample(void **state) {
    static const rule_case cases[] = {
        {"NegativeLogLikelihoodLoss ignore_index=1", "2x6x5 l:2x5 6", "scalar"},
        {"NegativeLogLikelihoodLoss reduction=none", "Nx6xT i:NxT", "NxT"},
        {"NegativeLogLikelihoodLoss", "2x6x5 l:2x6", "!the target must have shape 2x5"},
        {"NegativeLogLikelihoodLoss", "2x6 l:2 2", "!the weights must have shape 6"},
    };
    CHECK_CASES(state, cases);
}

static void quantisation_has_a_scale_for_each_position_or_block(void **state) {
    static const rule_case cases[] = {
        {"QuantizeLinear axis=-1", "2x7 7", "2x7"},
        {"QuantizeLinear axis=1 block_size=3", "2x7 2x3", "2x7"},
        {"DequantizeLinear", "i:7 1 i:scalar", "7"},
        {"DynamicQuantizeLinear ->3", "Nx7", "Nx7 scalar scalar"},
    };
    CHECK_CASES(state, cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(attention_joins_the_past_and_shares_heads),
        TRIAL_TEST(states_and_angles_suit_their_tokens),
        TRIAL_TEST(normalisations_and_poolings_check_their_settings),
        TRIAL_TEST(a_loss_has_a_target_for_each_sample),
        TRIAL_TEST(quantisation_has_a_scale_for_each_position_or_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
