/* Short forms of eager mode's calls, which fail the test if the call fails. */
#ifndef EBB_TESTS_API_EAGER_SUPPORT_H
#define EBB_TESTS_API_EAGER_SUPPORT_H

#include "ebb/eager.h"
#include "tests/support/session.h"

typedef struct bench {
    ebb_runtime *runtime;
    ebb_eager *eager;
} bench;

static inline bench open_bench(const char *pairs) {
    bench self = {make_runtime(pairs, NULL), NULL};
    ebb_error error;
    assert_ok(ebb_eager_create(self.runtime, &self.eager, &error));
    return self;
}

/* Checks that nothing is left. */
static inline void close_bench(bench self) {
    ebb_eager_release(self.eager);
    finish(self.runtime, NULL);
}

/* Takes over the tensor. */
static inline ebb_variable *variable_of(bench self, ebb_tensor *values, bool requires_grad) {
    ebb_error error;
    ebb_variable *variable = NULL;
    assert_ok(ebb_variable_create(self.eager, values, &variable, &error));
    assert_ok(ebb_variable_set_requires_grad(variable, requires_grad, &error));
    ebb_tensor_release(values);
    return variable;
}

static inline ebb_variable *list_of(bench self, const float *values, int64_t count,
                                    bool requires_grad) {
    return variable_of(self, copy_floats(&count, 1, values), requires_grad);
}

/* `right` may be NULL. */
static inline ebb_variable *call(bench self, const char *op, ebb_variable *left,
                                 ebb_variable *right) {
    ebb_error error;
    ebb_variable *result = NULL;
    assert_ok(ebb_eager_call(self.eager, op, NULL, (ebb_variable *[]){left, right}, right ? 2 : 1,
                             &result, 1, &error));
    return result;
}

static inline void assert_values(ebb_variable *variable, const float *values, size_t count) {
    ebb_error error;
    ebb_tensor *tensor = NULL;
    assert_ok(ebb_variable_read(variable, &tensor, &error));
    assert_floats(tensor, values, count);
    ebb_tensor_release(tensor);
}

static inline void assert_grad(ebb_variable *leaf, const float *values, size_t count) {
    ebb_variable *grad = ebb_variable_grad(leaf);
    assert_non_null(grad);
    assert_values(grad, values, count);
    ebb_variable_release(grad);
}

#define RELEASE(...) release_all((ebb_variable *[]){__VA_ARGS__, NULL})
static inline void release_all(ebb_variable *const *variables) {
    for (; *variables; variables++) {
        ebb_variable_release(*variables);
    }
}

/* What the session's variables and tapes take, without the pool's idle part. */
static inline uint64_t live_bytes(bench self) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_trim(self.runtime, 0);
    ebb_runtime_memory(self.runtime, &usage);
    return usage.purpose_bytes[EBB_PURPOSE_EAGER];
}

#endif
