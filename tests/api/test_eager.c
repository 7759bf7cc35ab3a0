/* Eager mode's calls, tape and assignments, through the C interface. */
#include <pthread.h>

#include "examples/eager/sparsemax.h"
#include "tests/api/eager_support.h"

#define FLOATS(...) (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float)

static void backward(bench self, ebb_variable *result) {
    ebb_error error;
    ebb_variable *sum = call(self, "ReduceSum", result, NULL);
    assert_ok(ebb_variable_backward(sum, NULL, 0, &error));
    ebb_variable_release(sum);
}

static void gradients_add_up_over_uses_and_passes(void **state) {
    const bench self = open_bench(*state);
    ebb_variable *x = list_of(self, FLOATS(1, -2, 3), true);
    for (int pass = 0; pass < 2; pass++) {
        ebb_variable *square = call(self, "Mul", x, x);
        ebb_variable *kept = call(self, "Relu", x, NULL);
        ebb_variable *sum = call(self, "Add", square, kept);
        assert_values(sum, FLOATS(2, 4, 12));
        assert_int_equal(ebb_variable_grad_role(sum), EBB_GRAD_RESULT);
        backward(self, sum);
        RELEASE(square, kept, sum);
    }
    assert_grad(x, FLOATS(6, -8, 14));
    RELEASE(x);
    close_bench(self);
}

static void a_plugins_op_runs_once_it_is_loaded_and_then_holds_it(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_error error;
    ebb_variable *x = list_of(self, FLOATS(1, 2), true);
    ebb_variable *y = NULL;
    const ebb_attribute *const *scale = EBB_WITH(EBB_FLOAT_ATTRIBUTE("scale", 3));
    assert_refused(ebb_eager_call(self.eager, "org.example.Twice", scale, &x, 1, &y, 1, &error),
                   EBB_ERROR_UNSUPPORTED, "there is no op 'org.example.Twice'");
    assert_ok(ebb_runtime_load_backend(self.runtime, TEST_PLUGIN("sample"), &error));
    assert_ok(ebb_eager_call(self.eager, "org.example.Twice", scale, &x, 1, &y, 1, &error));
    assert_values(y, FLOATS(1, 2, 3, 6));
    assert_refused(ebb_runtime_unload_backend(self.runtime, "sample", &error), EBB_ERROR_IN_USE,
                   "eager mode");
    assert_refused(ebb_variable_backward(y, y, 0, &error), EBB_ERROR_UNSUPPORTED,
                   "backward of org.example.Twice: the op has no gradient");
    RELEASE(x, y);
    ebb_eager_release(self.eager);
    assert_ok(ebb_runtime_unload_backend(self.runtime, "sample", &error));
    finish(self.runtime, NULL);
}

static void bad_calls_name_their_cause(void **state) {
    (void)state;
    const bench self = open_bench("");
    const bench other = open_bench("");
    ebb_error error;
    ebb_variable *two = list_of(self, FLOATS(1, 2), false);
    ebb_variable *three = list_of(self, FLOATS(1, 2, 3), true);
    ebb_variable *foreign = list_of(other, FLOATS(1, 2), false);
    ebb_variable *flags = call(self, "Less", two, two);
    const struct {
        const char *op;
        const ebb_attribute *attribute;
        ebb_variable *inputs[2];
        ebb_status status;
        const char *words;
    } calls[] = {
        {"Ad", NULL, {two, two}, EBB_ERROR_UNSUPPORTED, "did you mean 'Add'"},
        {"Loop", NULL, {two, two}, EBB_ERROR_UNSUPPORTED, "only inside a model"},
        {"Add", NULL, {two, three}, EBB_ERROR_INPUT, "Add: "},
        {"Add", NULL, {two, NULL}, EBB_ERROR_INPUT, "Add: input 1 is missing"},
        {"Add", NULL, {two, flags}, EBB_ERROR_INPUT, "input 1 is bool, but must be float32"},
        {"Add", NULL, {two, foreign}, EBB_ERROR_INPUT, "another session"},
        {"Add", EBB_INT_ATTRIBUTE("axis", 0), {two, two}, EBB_ERROR_UNSUPPORTED, "'axis'"},
        {"Concat", EBB_STRING_ATTRIBUTE("axis", NULL), {two, two}, EBB_ERROR_ARGUMENT, "lacks"},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        ebb_variable *result = two;
        assert_refused(ebb_eager_call(self.eager, calls[i].op, EBB_WITH(calls[i].attribute),
                                      calls[i].inputs, 2, &result, 1, &error),
                       calls[i].status, calls[i].words);
        assert_null(result);
    }
    assert_refused(ebb_eager_call(self.eager, "Neg", NULL, &two, 1, &two, 1, &error),
                   EBB_ERROR_ARGUMENT, "overlap");
    assert_refused(ebb_variable_set_requires_grad(flags, true, &error), EBB_ERROR_INPUT, "bool");
    assert_refused(ebb_variable_backward(two, two, 0, &error), EBB_ERROR_INPUT, "no history");
    assert_refused(ebb_variable_backward(three, NULL, 0, &error), EBB_ERROR_INPUT, "shape 3");
    assert_refused(ebb_variable_backward(three, two, 0, &error), EBB_ERROR_INPUT,
                   "has shape 2, but its tensor has shape 3");
    assert_refused(ebb_variable_assign(two, NULL, three, &error), EBB_ERROR_INPUT, "broadcast");
    assert_refused(ebb_variable_assign(two, two, two, &error), EBB_ERROR_INPUT, "must be bool");
    assert_refused(ebb_variable_assign(three, NULL, three, &error), EBB_ERROR_INPUT, "no_grad");
    ebb_optimizer *optimizer = NULL;
    assert_refused(ebb_optimizer_create(EBB_OPTIMIZER_SGD, (ebb_variable *[]){three, two, three}, 3,
                                        &optimizer, &error),
                   EBB_ERROR_INPUT, "twice");
    RELEASE(two, three, foreign, flags);
    close_bench(self);
    close_bench(other);
}

static void masked_assignment_splits_the_gradient(void **state) {
    const bench self = open_bench(*state);
    ebb_error error;
    ebb_variable *x = list_of(self, FLOATS(1, -2, -3), true);
    ebb_variable *fill = list_of(self, FLOATS(0), true);
    ebb_variable *y = call(self, "Add", x, x);
    ebb_variable *negative = call(self, "Less", x, fill);
    assert_ok(ebb_variable_assign(y, negative, fill, &error));
    assert_values(y, FLOATS(2, 0, 0));
    backward(self, y);
    assert_grad(x, FLOATS(2, 0, 0));
    assert_grad(fill, FLOATS(2));
    RELEASE(x, fill, y, negative);
    close_bench(self);
}

static void a_change_reaches_views_and_fails_what_saved_it(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_error error;
    ebb_variable *x = list_of(self, FLOATS(0, 0), true);
    ebb_variable *y = call(self, "Exp", x, NULL);
    ebb_variable *copy = call(self, "Identity", y, NULL);
    ebb_variable *view = call(self, "Flatten", y, NULL);
    ebb_variable *twice = call(self, "Add", copy, copy);
    assert_ok(ebb_variable_assign(y, NULL, twice, &error));
    assert_values(view, FLOATS(2, 2));
    assert_values(copy, FLOATS(1, 1));
    assert_refused(
        ebb_variable_backward(y, x, 0, &error), EBB_ERROR_INPUT,
        "backward of Exp: a tensor that it saved (float32, of shape 2) has been changed");
    ebb_variable *result = NULL;
    assert_refused(ebb_eager_call(self.eager, "Neg", NULL, &view, 1, &result, 1, &error),
                   EBB_ERROR_INPUT, "through another view");
    RELEASE(x, y, copy, view, twice);
    close_bench(self);
}

static void only_a_kept_tape_serves_twice(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_error error;
    ebb_variable *x = list_of(self, FLOATS(3), true);
    ebb_variable *turned = call(self, "Transpose", x, NULL); /* which saves nothing */
    ebb_variable *y = call(self, "Mul", turned, x);
    assert_ok(ebb_variable_backward(y, NULL, EBB_BACKWARD_KEEP_TAPE, &error));
    assert_ok(ebb_variable_backward(y, NULL, 0, &error));
    assert_refused(ebb_variable_backward(y, NULL, 0, &error), EBB_ERROR_INPUT, "earlier backward");
    assert_ok(ebb_variable_backward(turned, NULL, 0, &error));
    assert_grad(x, FLOATS(13));
    RELEASE(x, turned, y);
    close_bench(self);
}

static void sparsemax_has_its_known_values_and_gradient(void **state) {
    const bench self = open_bench(*state);
    ebb_error error;
    ebb_variable *x =
        variable_of(self, copy_floats((int64_t[]){1, 3}, 2, (float[]){1, 0.5F, -1}), true);
    ebb_variable *grad =
        variable_of(self, copy_floats((int64_t[]){1, 3}, 2, (float[]){3, 1, 7}), false);
    ebb_variable *y = NULL;
    assert_ok(ebb_eager_apply(self.eager, &sparsemax, NULL, &x, 1, &y, 1, &error));
    assert_values(y, FLOATS(0.75F, 0.25F, 0));
    assert_ok(ebb_variable_backward(y, grad, 0, &error));
    assert_grad(x, FLOATS(1, -1, 0));
    assert_values(grad, FLOATS(3, 1, 7)); /* though backward assigns to what it is given */
    RELEASE(x, grad, y);
    close_bench(self);
}

static void handles_go_in_any_order(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_variable *x = list_of(self, FLOATS(2), true);
    ebb_variable *y = call(self, "Mul", x, x);
    ebb_eager_release(self.eager);
    assert_true(ebb_runtime_release(self.runtime) > 0);
    ebb_error error;
    assert_ok(ebb_variable_backward(y, NULL, 0, &error));
    assert_grad(x, FLOATS(4));
    RELEASE(x, y);
    assert_int_equal(count_workers(), 0);
}

typedef struct owner {
    ebb_variable *variable;
    ebb_eager *eager;
} owner;

static void release_owned(void *user) {
    const owner *self = user;
    ebb_variable_release(self->variable);
    ebb_eager_release(self->eager);
}

static ebb_status give_nothing(ebb_function_call *call, ebb_variable *const *inputs,
                               ebb_variable **outputs, ebb_error *error) {
    (void)call;
    (void)inputs;
    (void)outputs;
    (void)error;
    return EBB_OK;
}

static void a_functions_release_may_drop_the_handles_of_the_call_that_it_is_in(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_error error;
    ebb_function owning = sparsemax;
    owning.release = release_owned;
    ebb_variable *x = variable_of(self, make_floats((int64_t[]){1, 1}, 2, 1), true);
    ebb_variable *other = call(self, "Neg", x, NULL);
    owner user = {0};
    assert_ok(ebb_eager_apply(self.eager, &owning, &user, &x, 1, &user.variable, 1, &error));
    assert_ok(ebb_variable_backward(user.variable, NULL, 0, &error));
    assert_ok(ebb_eager_apply(self.eager, &owning, &user, &x, 1, &user.variable, 1, &error));
    assert_ok(ebb_variable_assign(user.variable, NULL, other, &error));
    RELEASE(x, other);

    user = (owner){list_of(self, FLOATS(1), false), self.eager};
    owning.forward = give_nothing;
    assert_ok(ebb_eager_apply(self.eager, &owning, &user, &user.variable, 1, &x, 1, &error));
    finish(self.runtime, NULL);
}

typedef struct worker {
    bench bench;
    ebb_variable *weight;
    bool no_grad;
    pthread_t thread;
} worker;

enum { WORKERS = 4, ROUNDS = 300 };

static void count_holder(void *count, const ebb_holder_info *holder) {
    *(uint64_t *)count += holder->tensor_count;
}

static void *work(void *argument) {
    const worker *self = argument;
    assert_false(ebb_eager_set_no_grad(self->bench.eager, self->no_grad));
    for (int round = 0; round < ROUNDS; round++) {
        ebb_variable *square = call(self->bench, "Mul", self->weight, self->weight);
        assert_int_equal(ebb_variable_grad_role(square),
                         self->no_grad ? EBB_GRAD_NONE : EBB_GRAD_RESULT);
        if (self->no_grad) {
            ebb_error error;
            uint64_t tensors = 0;
            assert_ok(ebb_variable_assign(square, NULL, self->weight, &error));
            ebb_eager_visit_holders(self->bench.eager, count_holder, &tensors);
            assert_true(tensors > 0);
            ebb_runtime_trim(self->bench.runtime, EBB_TRIM_CACHES);
        } else {
            backward(self->bench, square);
        }
        RELEASE(square);
    }
    return NULL;
}

static void threads_share_a_leaf_but_not_no_grad(void **state) {
    (void)state;
    const bench self = open_bench("memory.release_after=1ms");
    ebb_variable *weight = list_of(self, FLOATS(0.5F), true);
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.bench = self, .weight = weight, .no_grad = i == 0};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i].thread, NULL);
    }
    assert_grad(weight, FLOATS((WORKERS - 1) * ROUNDS));
    RELEASE(weight);
    close_bench(self);
}

int main(void) {
#define ON_A_DEVICE(test)                                                                          \
    { #test "_on_a_device", test, .initial_state = REMOTE_BACKEND }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(gradients_add_up_over_uses_and_passes, ""),
        ON_A_DEVICE(gradients_add_up_over_uses_and_passes),
        cmocka_unit_test(a_plugins_op_runs_once_it_is_loaded_and_then_holds_it),
        cmocka_unit_test(bad_calls_name_their_cause),
        cmocka_unit_test_prestate(masked_assignment_splits_the_gradient, ""),
        ON_A_DEVICE(masked_assignment_splits_the_gradient),
        cmocka_unit_test(a_change_reaches_views_and_fails_what_saved_it),
        cmocka_unit_test(only_a_kept_tape_serves_twice),
        cmocka_unit_test_prestate(sparsemax_has_its_known_values_and_gradient, ""),
        ON_A_DEVICE(sparsemax_has_its_known_values_and_gradient),
        cmocka_unit_test(handles_go_in_any_order),
        cmocka_unit_test(a_functions_release_may_drop_the_handles_of_the_call_that_it_is_in),
        cmocka_unit_test(threads_share_a_leaf_but_not_no_grad),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
