/* For the tests that are linked to the double, and so control it. */
#ifndef EBB_TESTS_CUDA_DOUBLED_H
#define EBB_TESTS_CUDA_DOUBLED_H

#include <cublasLt.h>
#include <cudnn.h>

#include "tests/cuda/application.h"
#include "tests/cuda/double/double.h"

#define ON_THE_DOUBLE                                                                              \
    "runtime.threads=1;runtime.backends=cuda;cuda.library_dirs=/nowhere, " BUILD_DIR               \
    "/tests/cuda/double;"

/* The name must be a function's, and cuda.h may add a version to it. */
#define TEXT(name) #name
#define CALLS_OF(name) double_calls_of(sizeof(&(name)) ? TEXT(name) : NULL)

/* On its last release the double checks that nothing of the context is left. */
static inline int expect_no_context(void **state) {
    (void)state;
    const int card = double_card_in_use();
    double_reset();
    return card != -1;
}

#define doubled_test(test) cmocka_unit_test_teardown(test, expect_no_context)

static inline ebb_tensor *make_image(int64_t height, uint32_t seed) {
    return make_floats((int64_t[]){1, 3, height, 4}, 4, seed);
}

/* Runs the model "convnet" on an image of its own each time. */
static inline void classify(ebb_model *model, int64_t height, uint32_t times) {
    for (uint32_t seed = 0; seed < times; seed++) {
        ebb_tensor *input = make_image(height, seed);
        ebb_tensor *actual = run_model(model, input);
        ebb_tensor *expected = run_on_reference(TEST_MODEL("convnet"), input);
        assert_true(are_close(actual, expected));
        ebb_tensor_release(expected);
        ebb_tensor_release(actual);
        ebb_tensor_release(input);
    }
}

#endif
