/* What eager mode holds, and when it lets go. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "examples/eager/formula.h"
#include "examples/eager/sparsemax.h"
#include "tests/api/eager_support.h"

#ifdef __SANITIZE_THREAD__ /* which finds nothing in one thread, and is slow */
#define LONG_TAPE 20000
#else
#define LONG_TAPE 1000000
#endif

enum { ROWS = 64, COLUMNS = 64, MATRIX_BYTES = ROWS * COLUMNS * 4 };

static ebb_variable *make_matrix(bench self, bool requires_grad) {
    return variable_of(self, make_floats((int64_t[]){ROWS, COLUMNS}, 2, 1), requires_grad);
}

static ebb_variable *apply(bench self, const ebb_function *function, void *user, ebb_variable *x) {
    ebb_error error;
    ebb_variable *y = NULL;
    assert_ok(ebb_eager_apply(self.eager, function, user, &x, 1, &y, 1, &error));
    return y;
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void a_saved_output_dies_with_its_last_result(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_variable *x = make_matrix(self, true);
    const uint64_t before = live_bytes(self);
    ebb_function counted = sparsemax;
    counted.release = count_release;
    int releases = 0;
    ebb_variable *y = apply(self, &counted, &releases, x);
    ebb_variable *sum = call(self, "ReduceSum", y, NULL);
    RELEASE(y);
    assert_in_range(live_bytes(self) - before, MATRIX_BYTES, 2 * MATRIX_BYTES);
    assert_int_equal(releases, 0);
    RELEASE(sum);
    assert_int_equal(live_bytes(self), before);
    assert_int_equal(releases, 1);

    ebb_eager_set_no_grad(self.eager, true);
    y = apply(self, &counted, &releases, x);
    assert_int_equal(releases, 2);
    RELEASE(x, y);
    close_bench(self);
}

typedef struct probe {
    bench bench;
    uint64_t bytes_in_backward;
} probe;

static ebb_status pass_forward(ebb_function_call *call, ebb_variable *const *inputs,
                               ebb_variable **outputs, ebb_error *error) {
    (void)call;
    (void)error;
    outputs[0] = ebb_variable_retain(inputs[0]);
    return EBB_OK;
}

static ebb_status probe_backward(const ebb_function_call *call, ebb_variable *const *output_grads,
                                 ebb_variable **input_grads, ebb_error *error) {
    (void)error;
    probe *self = call->user;
    self->bytes_in_backward = live_bytes(self->bench);
    input_grads[0] = ebb_variable_retain(output_grads[0]);
    return EBB_OK;
}

static ebb_variable *chain(bench self, const char *op, ebb_variable *start, int length) {
    for (int i = 0; i < length; i++) {
        ebb_variable *next = call(self, op, start, NULL);
        ebb_variable_release(start);
        start = next;
    }
    return start;
}

static void backward_frees_as_it_goes(void **state) {
    (void)state;
    probe self = {.bench = open_bench("")};
    const ebb_function probing = {sizeof probing, "probe", pass_forward, probe_backward, NULL};
    ebb_variable *x = make_matrix(self.bench, true);
    ebb_variable *y = chain(self.bench, "Tanh", apply(self.bench, &probing, &self, x), 50);
    assert_true(live_bytes(self.bench) > (uint64_t)50 * MATRIX_BYTES);
    ebb_error error;
    assert_ok(ebb_variable_backward(y, x, 0, &error));
    assert_in_range(self.bytes_in_backward, MATRIX_BYTES, 4 * MATRIX_BYTES);
    RELEASE(x, y);
    close_bench(self.bench);
}

static void *make_and_drop_long_tapes(void *argument) {
    const bench self = *(bench *)argument;
    ebb_variable *x = list_of(self, (float[]){1}, 1, true);
    const uint64_t before = live_bytes(self);
    ebb_variable_release(chain(self, "Identity", ebb_variable_retain(x), LONG_TAPE));
    assert_int_equal(live_bytes(self), before);
    ebb_variable *y = chain(self, "Relu", ebb_variable_retain(x), LONG_TAPE / 10);
    ebb_error error;
    assert_ok(ebb_variable_backward(y, NULL, 0, &error));
    assert_grad(x, (float[]){1}, 1);
    RELEASE(x, y);
    return NULL;
}

static void a_long_tape_needs_little_stack(void **state) {
    (void)state;
    bench self = open_bench("");
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, (size_t)256 << 10);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, &small_stack, make_and_drop_long_tapes, &self), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small_stack);
    close_bench(self);
}

static void describe_holder(void *text, const ebb_holder_info *holder) {
    sprintf((char *)text + strlen(text), "%s %s %d; ", holder->name,
            holder->saved ? "saved" : "kept", (int)holder->tensor_count);
}

static void the_report_counts_each_tensor_once_largest_first(void **state) {
    (void)state;
    const bench self = open_bench("");
    ebb_variable *x = make_matrix(self, true);
    ebb_variable *copy = call(self, "Identity", x, NULL);
    ebb_variable *y = chain(self, "Tanh", apply(self, &sparsemax, NULL, x), 3);
    char text[1024] = "";
    ebb_eager_visit_holders(self.eager, describe_holder, text);
    assert_string_equal(text,
                        "Tanh saved 3; sparsemax saved 1; (created) kept 1; Identity saved 0; ");
    RELEASE(x, copy, y);
    close_bench(self);
}

/* Keeps results until the limit refuses one. */
static void hoard(bench self, ebb_variable *x, ebb_error *error) {
    ebb_variable *kept[1000] = {NULL};
    size_t count = 0;
    while (ebb_eager_apply(self.eager, &sparsemax, NULL, &x, 1, &kept[count], 1, error) == EBB_OK) {
        assert_true(++count < 1000);
    }
    assert_in_range(count, 150, 256);
    assert_int_equal(error->limit_bytes, 4 << 20);
    release_all(kept);
}

static void the_limit_names_the_largest_holder(void **state) {
    (void)state;
    const bench self = open_bench("memory.limit=4M;runtime.backends=simd");
    ebb_variable *x = make_matrix(self, true);
    ebb_error error;
    hoard(self, x, &error);
    const char *named = strstr(error.message, "the largest holder is sparsemax, with ");
    require(named && strstr(named, "saved for backward") && strstr(named, "no_grad") &&
                !strstr(named + 1, "the largest holder"),
            "%s", error.message);
    ebb_eager_set_no_grad(self.eager, true);
    hoard(self, x, &error);
    require(strstr(error.message, "sparsemax") && strstr(error.message, "that the program keeps") &&
                !strstr(error.message, "no_grad"),
            "%s", error.message);
    RELEASE(x);
    close_bench(self);
}

static void leave_idle_buffers(bench self) {
    ebb_variable_release(chain(self, "Tanh", make_matrix(self, true), 100));
}

static uint64_t pooled_bytes(bench self) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(self.runtime, &usage);
    return usage.purpose_bytes[EBB_PURPOSE_EAGER];
}

static void the_pool_ebbs_while_smaller_ops_go_on(void **state) {
    (void)state;
    const bench self = open_bench("memory.release_after=20ms");
    for (int round = 0; round < 2; round++) { /* the second wakes a releaser that has slept */
        leave_idle_buffers(self);
        for (int wait = 0; pooled_bytes(self) > 0; wait++) {
            if (pooled_bytes(self) >= MATRIX_BYTES) {
                ebb_variable_release(chain(self, "Neg", list_of(self, (float[]){1}, 1, false), 1));
            }
            assert_true(wait < 30000);
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
    }
    close_bench(self);
}

static void idle_buffers_go_on_trim_and_make_way_for_a_model(void **state) {
    (void)state;
    const bench self =
        open_bench("memory.release_after=never;memory.limit=2560K;runtime.backends=ref");
    leave_idle_buffers(self);
    const uint64_t idle = pooled_bytes(self);
    assert_true(idle > (uint64_t)100 * MATRIX_BYTES);
    assert_int_equal(ebb_runtime_trim(self.runtime, 0), idle);
    assert_int_equal(pooled_bytes(self), 0);

    leave_idle_buffers(self);
    ebb_model *model = load_model(self.runtime, TEST_MODEL("doubled"));
    ebb_tensor *input = make_floats((int64_t[]){400000}, 1, 1);
    ebb_tensor_release(run_model(model, input));
    assert_int_equal(pooled_bytes(self), 0);
    ebb_tensor_release(input);
    ebb_model_release(model);
    close_bench(self);
}

static void changing_sizes_do_not_pile_up_in_the_pool(void **state) {
    (void)state;
    const bench self = open_bench("memory.release_after=never");
    const int64_t most = 1 << 20;
    for (int64_t count = 1000; count <= most; count += count / 10) {
        ebb_variable_release(variable_of(self, make_floats(&count, 1, 1), false));
        assert_true(pooled_bytes(self) < 6 * most * sizeof(float));
    }
    close_bench(self);
}

static ebb_status train_twice(ebb_eager *eager, float *out_loss, ebb_error *error) {
    static const float values[] = {0.1F, -0.4F, 0.3F, 0.2F, 0.5F, -0.3F, 0.7F, 0.6F, -0.2F};
    formula f = {.eager = eager, .error = error};
    ebb_variable *features = constant(&f, EBB_FLOAT32, (int64_t[]){2, 3}, 2, values + 3);
    ebb_variable *labels = constant(&f, EBB_INT64, (int64_t[]){2}, 1, (int64_t[]){2, 0});
    ebb_variable *weights[WEIGHT_COUNT] = {NULL};
    for (size_t i = 0; i < WEIGHT_COUNT; i++) {
        weights[i] = constant(&f, EBB_FLOAT32, (int64_t[]){3, 3}, 2, values);
        TRY(&f, ebb_variable_set_requires_grad(weights[i], true, error));
    }
    ebb_optimizer *optimizer = NULL;
    TRY(&f, ebb_optimizer_create(EBB_OPTIMIZER_ADAM, weights, WEIGHT_COUNT, &optimizer, error));
    for (int step = 0; step < 2; step++) {
        TRY(&f, train(eager, weights, optimizer, features, labels, out_loss, error));
    }
    ebb_optimizer_release(optimizer);
    return conclude(&f, NULL, NULL);
}

static ebb_status live_once(const char *backends, int failing, bool lasting, float *out_loss) {
    char pairs[2048];
    /* With no pool, every block is an allocation. */
    snprintf(pairs, sizeof pairs,
             "debug.fail_allocation=%d;debug.keep_failing=%d;memory.release_after=0;runtime."
             "threads=1;%s",
             failing, lasting, backends);
    ebb_error error;
    ebb_runtime *runtime = NULL;
    ebb_eager *eager = NULL;
    ebb_status status = try_runtime(pairs, NULL, &runtime, &error);
    status = status == EBB_OK ? ebb_eager_create(runtime, &eager, &error) : status;
    status = status == EBB_OK ? train_twice(eager, out_loss, &error) : status;
    require(status == EBB_OK || (status == EBB_ERROR_MEMORY && error.status == status &&
                                 strstr(error.message, "debug.fail_allocation")),
            "allocation %d gave status %d: %s", failing, status, error.message);
    if (eager && status != EBB_OK && !lasting) {
        assert_ok(train_twice(eager, out_loss, &error));
    }
    ebb_eager_release(eager);
    finish(runtime, NULL);
    return status;
}

static void each_failed_allocation_is_a_clean_error(void **state) {
    ebb_runtime *keeper = make_runtime(*state, NULL); /* loading the libraries would take longest */
    float expected = 0;
    assert_int_equal(live_once(*state, 0, false, &expected), EBB_OK);
    int failing = 1;
    for (float loss = expected; live_once(*state, failing, failing % 2, &loss) != EBB_OK;
         failing++) {
        assert_true(failing % 2 || loss == expected);
        loss = expected;
    }
    assert_true(failing > 500);
    finish(keeper, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saved_output_dies_with_its_last_result),
        cmocka_unit_test(backward_frees_as_it_goes),
        cmocka_unit_test(a_long_tape_needs_little_stack),
        cmocka_unit_test(the_report_counts_each_tensor_once_largest_first),
        cmocka_unit_test(the_limit_names_the_largest_holder),
        cmocka_unit_test(the_pool_ebbs_while_smaller_ops_go_on),
        cmocka_unit_test(idle_buffers_go_on_trim_and_make_way_for_a_model),
        cmocka_unit_test(changing_sizes_do_not_pile_up_in_the_pool),
        cmocka_unit_test_prestate(each_failed_allocation_is_a_clean_error, "runtime.backends=simd"),
        {"each_failed_allocation_is_a_clean_error_on_a_device",
         each_failed_allocation_is_a_clean_error, .initial_state = REMOTE_BACKEND},
    };
#ifdef __SANITIZE_THREAD__
    cmocka_set_skip_filter("each_failed_allocation_*"); /* they start no thread */
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
