/* Runs in tiles: their plans in the cache, the caller's own outputs, and stopping. */
#include "tests/api/limited.h"

enum { SIDE = 200 }; /* The model's wide tensors take 4.9 MiB each, and its result 1.2 MiB. */

typedef struct tiled {
    ebb_runtime *runtime;
    ebb_model *model;
    ebb_tensor *image;
    ebb_tensor *expected;
    int calls; /* of kernels, in the last run */
    int asked;
    int patience;
} tiled;

static tiled begin(const char *pairs) {
    tiled self = {make_runtime(pairs, NULL), .image = make_image(SIDE)};
    self.model = load_model(self.runtime, TEST_MODEL("excited"));
    self.expected = run_on_reference(TEST_MODEL("excited"), self.image);
    return self;
}

static void end(const tiled *self) {
    ebb_tensor_release(self->image);
    ebb_tensor_release(self->expected);
    finish(self->runtime, self->model);
}

static void count_call(void *user, size_t node, uint64_t nanoseconds) {
    (void)node;
    (void)nanoseconds;
    ((tiled *)user)->calls++;
}

static bool runs_out(void *user) {
    tiled *self = user;
    return ++self->asked == self->patience;
}

/* Into the caller's tensor, if one is given. */
static ebb_status run(tiled *self, ebb_tensor *given, ebb_error *error) {
    const ebb_run_options options = {sizeof options, count_call, self, .should_stop = runs_out};
    ebb_tensor *output = given;
    self->calls = self->asked = 0;
    const ebb_status status =
        ebb_model_run(self->model, NULL, &self->image, 1, &output, 1, &options, error);
    assert_true(status == EBB_OK ? are_close(output, self->expected) : output == given);
    ebb_tensor_release(given ? NULL : output);
    return status;
}

static uint64_t cached_bytes(const tiled *self) {
    return usage_of(self->runtime).purpose_bytes[EBB_PURPOSE_CACHE];
}

static void a_plan_for_less_room_is_kept_beside_the_first(void **state) {
    (void)state;
    ebb_error error;
    tiled self = begin("runtime.threads=1;memory.limit=2M");
    ebb_tensor *own = make_floats((int64_t[]){1, 8, SIDE, SIDE}, 4, 1);
    assert_ok(run(&self, own, &error));
    const int roomy = self.calls;
    assert_ok(run(&self, NULL, &error));
    assert_true(self.calls > roomy);
    const uint64_t bytes = cached_bytes(&self);
    assert_ok(run(&self, NULL, &error));
    assert_int_equal(cached_bytes(&self), bytes);
    assert_ok(run(&self, own, &error));
    assert_int_equal(self.calls, roomy);
    ebb_tensor_release(own);
    end(&self);
}

static void a_plan_does_not_depend_on_whose_outputs_earlier_runs_had(void **state) {
    (void)state;
    ebb_error error;
    ebb_tensor *own = make_floats((int64_t[]){1, 8, SIDE, SIDE}, 4, 1);
    int calls[2][2];
    for (int first = 0; first < 2; first++) {
        tiled self = begin("runtime.threads=1;memory.limit=2M");
        for (int turn = first; turn < first + 2; turn++) {
            assert_ok(run(&self, turn % 2 ? own : NULL, &error));
            calls[first][turn % 2] = self.calls;
        }
        end(&self);
    }
    assert_memory_equal(calls[0], calls[1], sizeof calls[0]);
    ebb_tensor_release(own);
}

static void tiles_follow_the_room_that_other_models_leave(void **state) {
    (void)state;
    ebb_error error;
    tiled self = begin("runtime.threads=1;memory.limit=4500K");
    assert_ok(run(&self, NULL, &error));
    const int roomy = self.calls;
    ebb_model *other = load_model(self.runtime, TEST_MODEL("ballast"));
    assert_ok(run(&self, NULL, &error));
    assert_true(self.calls > roomy);
    ebb_model_release(other);
    assert_ok(run(&self, NULL, &error));
    assert_int_equal(self.calls, roomy);
    end(&self);
}

static void a_run_stops_while_it_seeks_a_plan_and_between_tiles(void **state) {
    (void)state;
    ebb_error error;
    tiled self = begin("runtime.threads=1;memory.limit=2M");
    self.patience = 4;
    assert_refused(run(&self, NULL, &error), EBB_ERROR_CANCELLED, "cancelled");
    assert_int_equal(self.calls, 0);
    self.patience = 0;
    assert_ok(run(&self, NULL, &error));
    const int calls = self.calls;
    self.patience = calls / 4;
    assert_refused(run(&self, NULL, &error), EBB_ERROR_CANCELLED, "cancelled");
    assert_in_range(self.calls, calls / 8, calls / 4);
    self.patience = 0;
    assert_ok(run(&self, NULL, &error));
    end(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_for_less_room_is_kept_beside_the_first),
        cmocka_unit_test(a_plan_does_not_depend_on_whose_outputs_earlier_runs_had),
        cmocka_unit_test(tiles_follow_the_room_that_other_models_leave),
        cmocka_unit_test(a_run_stops_while_it_seeks_a_plan_and_between_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
