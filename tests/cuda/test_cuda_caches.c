/* When CUDA graphs and cuDNN's plans are made, and when they go. */
#include "tests/cuda/doubled.h"

typedef struct classifier {
    ebb_runtime *runtime;
    ebb_model *model;
} classifier;

static classifier open_classifier(const char *pairs) {
    ebb_runtime *runtime = make_runtime(pairs, NULL);
    return (classifier){runtime, load_model(runtime, TEST_MODEL("convnet"))};
}

#define KEEPING_PAGES ON_THE_DOUBLE "memory.release_after=never;"

static void a_shape_that_repeats_becomes_one_launch(void **state) {
    (void)state;
    const classifier self = open_classifier(KEEPING_PAGES);
    classify(self.model, 5, 2);
    assert_int_equal(double_live_graphs(), 0);
    classify(self.model, 5, 1);
    assert_int_equal(double_live_graphs(), 1);
    double_reset();
    classify(self.model, 5, 10);
    assert_int_equal(CALLS_OF(cuGraphLaunch), 10);
    assert_int_equal(CALLS_OF(cuLaunchKernel), 0);
    assert_int_equal(CALLS_OF(cudnnBackendExecute), 0);
    assert_int_equal(CALLS_OF(cublasLtMatmul), 0);
    assert_int_equal(CALLS_OF(cuMemCreate), 0);
    assert_int_equal(CALLS_OF(cuStreamBeginCapture), 0);
    finish(self.runtime, self.model);
}

static void graphs_can_be_switched_off(void **state) {
    (void)state;
    const classifier self = open_classifier(KEEPING_PAGES "runtime.replay=no");
    classify(self.model, 5, 6);
    assert_int_equal(CALLS_OF(cuStreamBeginCapture), 0);
    finish(self.runtime, self.model);
}

static void a_graph_goes_with_the_pages_that_it_uses(void **state) {
    (void)state;
    const classifier self = open_classifier(KEEPING_PAGES);
    classify(self.model, 5, 4);
    ebb_runtime_trim(self.runtime, 0);
    assert_int_equal(double_live_graphs(), 0);
    classify(self.model, 5, 4);
    assert_int_equal(double_live_graphs(), 1);
    classify(self.model, 3000, 1); /* the arena grows, and may move */
    classify(self.model, 5, 4);
    finish(self.runtime, self.model);
}

static void a_graph_does_not_outlive_its_model(void **state) {
    (void)state;
    classifier self = open_classifier(KEEPING_PAGES);
    ebb_model *other = load_model(self.runtime, TEST_MODEL("convnet"));
    classify(self.model, 5, 4);
    ebb_model_release(self.model);
    assert_int_equal(double_live_graphs(), 0);
    classify(other, 5, 4);
    finish(self.runtime, other);
}

static void a_broken_capture_is_not_tried_again_at_once(void **state) {
    (void)state;
    double_the_machine()->breaks_captures = true;
    const classifier self = open_classifier(KEEPING_PAGES);
    classify(self.model, 5, 20);
    assert_int_equal(CALLS_OF(cuStreamBeginCapture), 1);
    double_the_machine()->breaks_captures = false;
    classify(self.model, 5, 100);
    assert_int_equal(double_live_graphs(), 1);
    finish(self.runtime, self.model);
}

/* Each plan counts as over 100 KiB. */
static void plans_and_graphs_are_bounded_in_bytes(void **state) {
    (void)state;
    const classifier self = open_classifier(KEEPING_PAGES "memory.cache_limit=1M");
    for (int64_t height = 1; height <= 40; height++) {
        classify(self.model, height, 4);
        assert_in_range(double_live_plans(), 2, 20);
        assert_in_range(double_live_graphs(), 1, 5);
    }
    ebb_runtime_trim(self.runtime, EBB_TRIM_CACHES);
    assert_int_equal(double_live_plans(), 0);
    finish(self.runtime, self.model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        doubled_test(a_shape_that_repeats_becomes_one_launch),
        doubled_test(graphs_can_be_switched_off),
        doubled_test(a_graph_goes_with_the_pages_that_it_uses),
        doubled_test(a_graph_does_not_outlive_its_model),
        doubled_test(a_broken_capture_is_not_tried_again_at_once),
        doubled_test(plans_and_graphs_are_bounded_in_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
