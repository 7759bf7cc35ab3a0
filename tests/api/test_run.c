/* Inputs, outputs and ownership. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/session.h"

typedef struct pair_fixture {
    ebb_runtime *runtime;
    ebb_model *model;
    ebb_tensor *inputs[2];
} pair_fixture;

static int set_up_pair(void **state) {
    pair_fixture *self = *state = calloc(1, sizeof *self);
    require(self, "no memory");
    self->runtime = make_runtime("runtime.backends=ref", NULL);
    self->model = load_model(self->runtime, TEST_MODEL("pair"));
    self->inputs[0] = copy_floats((int64_t[]){1, 2}, 2, (float[]){1, -5});
    self->inputs[1] = copy_floats((int64_t[]){2, 2}, 2, (float[]){1, 2, 3, 4});
    return 0;
}

static int tear_down_pair(void **state) {
    pair_fixture *self = *state;
    ebb_tensor_release(self->inputs[0]);
    ebb_tensor_release(self->inputs[1]);
    finish(self->runtime, self->model);
    free(self);
    return 0;
}

static void a_model_shows_its_ports_and_metadata(void **state) {
    const ebb_model *model = ((pair_fixture *)*state)->model;
    const ebb_port_info *right = ebb_model_input_at(model, 1);
    assert_string_equal(right->name, "right");
    assert_int_equal(right->dtype, EBB_FLOAT32);
    assert_int_equal(right->rank, 2);
    assert_memory_equal(right->dims, ((int64_t[]){-1, 2}), 2 * sizeof(int64_t));
    assert_string_equal(right->dim_names[0], "N");
    assert_string_equal(right->dim_names[1], "");
    assert_null(ebb_model_input_at(model, 2));
    assert_string_equal(ebb_model_output_at(model, 1)->name, "positive");
    const ebb_metadata_entry *entry = NULL;
    for (size_t i = 0;
         (entry = ebb_model_metadata_at(model, i)) && strcmp(entry->key, "onnx.producer_name") != 0;
         i++) {
    }
    require(entry, "no producer");
    assert_string_equal(entry->value, "tests");
}

static void outputs_land_in_the_callers_memory_or_in_new_tensors(void **state) {
    const pair_fixture *self = *state;
    ebb_error error;
    float totals[4];
    ebb_tensor *outputs[2] = {NULL};
    assert_ok(ebb_tensor_wrap(EBB_FLOAT32, (int64_t[]){2, 2}, 2, totals, &outputs[0], &error));
    const char *const names[] = {"right", "left"};
    ebb_tensor *const swapped[] = {self->inputs[1], self->inputs[0]};
    assert_ok(ebb_model_run(self->model, names, swapped, 2, outputs, 2, NULL, &error));
    assert_memory_equal(totals, ((float[]){2, -3, 4, -1}), sizeof totals);
    assert_floats(outputs[1], (float[]){2, 0, 4, 0}, 4);
    assert_floats(self->inputs[1], (float[]){1, 2, 3, 4}, 4);
    ebb_tensor_release(outputs[0]);
    ebb_tensor_release(outputs[1]);
}

static void wrong_inputs_are_refused_by_name(void **state) {
    const pair_fixture *self = *state;
    ebb_error error;
    ebb_tensor *integers = NULL;
    assert_ok(ebb_tensor_create(EBB_INT64, (int64_t[]){2, 2}, 2, &integers, &error));
    ebb_tensor *good = self->inputs[1];
    ebb_tensor *wide = make_floats((int64_t[]){2, 3}, 2, 1);
    ebb_tensor *tall = make_floats((int64_t[]){3, 2}, 2, 1);
    ebb_tensor *scalar = make_floats(NULL, 0, 1);
    const struct {
        const char *names[3];
        ebb_tensor *inputs[3];
        size_t count;
        const char *words;
    } cases[] = {
        {{"left", "rihgt"}, {good, good}, 2, "no input named 'rihgt'; did you mean 'right'?"},
        {{"left"}, {good}, 1, "input 'right' is missing"},
        {{"left", "right", "left"}, {good, good, good}, 3, "one of them twice"},
        {{"left", "right"}, {good, integers}, 2, "'right' is int64, but the model needs float32"},
        {{"left", "right"}, {wide, good}, 2, "'left' has shape 2x3, but the model needs ?x2"},
        {{"left", "right"}, {scalar, good}, 2, "'left' has shape scalar"},
        {{"left", "right"}, {tall, good}, 2, "(Add)"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ebb_tensor *outputs[2] = {NULL};
        assert_refused(ebb_model_run(self->model, cases[i].names, cases[i].inputs, cases[i].count,
                                     outputs, 2, NULL, &error),
                       EBB_ERROR_INPUT, cases[i].words);
        assert_null(outputs[0]);
    }
    ebb_tensor_release(integers);
    ebb_tensor_release(wide);
    ebb_tensor_release(tall);
    ebb_tensor_release(scalar);
}

static void wrong_outputs_are_refused_by_name(void **state) {
    const pair_fixture *self = *state;
    ebb_error error;
    ebb_tensor *outputs[2] = {NULL, make_floats((int64_t[]){1, 2}, 2, 1)};
    assert_refused(ebb_model_run(self->model, NULL, self->inputs, 2, outputs, 2, NULL, &error),
                   EBB_ERROR_INPUT,
                   "'positive' has shape 2x2, but the tensor given for it has 1x2");
    assert_null(outputs[0]);
    assert_refused(ebb_model_run(self->model, NULL, self->inputs, 2, outputs, 1, NULL, &error),
                   EBB_ERROR_ARGUMENT, "the model has 2");
    ebb_tensor_release(outputs[1]);
    outputs[1] = self->inputs[1];
    assert_refused(ebb_model_run(self->model, NULL, self->inputs, 2, outputs, 2, NULL, &error),
                   EBB_ERROR_ARGUMENT, "overlaps");
    assert_int_equal(ebb_model_run(NULL, NULL, NULL, 0, outputs, 2, NULL, NULL),
                     EBB_ERROR_ARGUMENT);
}

static void count_step(void *user, size_t node, uint64_t nanoseconds) {
    (void)nanoseconds;
    ((size_t *)user)[node]++;
}

static void a_struct_whose_size_was_not_set_is_refused(void **state) {
    const pair_fixture *self = *state;
    ebb_error error;
    size_t steps[2] = {0};
    ebb_tensor *outputs[2] = {NULL};
    ebb_run_options options = {.on_step = count_step, .user = steps};
    assert_refused(ebb_model_run(self->model, NULL, self->inputs, 2, outputs, 2, &options, &error),
                   EBB_ERROR_ARGUMENT, "set it to sizeof(ebb_run_options)");
    assert_refused(
        ebb_model_plan(self->model, NULL, self->inputs, 2, &(ebb_plan_report){0}, &error),
        EBB_ERROR_ARGUMENT, "set it to sizeof(ebb_plan_report)");
    options.struct_size = sizeof options;
    assert_ok(ebb_model_run(self->model, NULL, self->inputs, 2, outputs, 2, &options, &error));
    assert_memory_equal(steps, ((size_t[]){1, 1}), sizeof steps);
    ebb_tensor_release(outputs[0]);
    ebb_tensor_release(outputs[1]);
}

static void impossible_tensors_are_refused(void **state) {
    (void)state;
    ebb_error error;
    ebb_tensor *tensor = NULL;
    const int64_t ones[EBB_MAX_RANK + 1] = {1};
    float data[2];
    assert_refused(ebb_tensor_create(8, ones, 1, &tensor, &error), EBB_ERROR_ARGUMENT,
                   "no element type");
    assert_refused(ebb_tensor_create(EBB_BOOL, ones, EBB_MAX_RANK + 1, &tensor, &error),
                   EBB_ERROR_INPUT, "limit of 16");
    assert_refused(ebb_tensor_create(EBB_BOOL, (int64_t[]){-1}, 1, &tensor, &error),
                   EBB_ERROR_ARGUMENT, "negative");
    assert_refused(ebb_tensor_create(EBB_BOOL, (int64_t[]){INT64_MAX, 2}, 2, &tensor, &error),
                   EBB_ERROR_INPUT, "limit of 128.0 TiB");
    assert_refused(ebb_tensor_wrap(EBB_FLOAT32, ones, 1, (char *)data + 1, &tensor, &error),
                   EBB_ERROR_ARGUMENT, "aligned to 4");
    assert_null(tensor);
}

static void every_output_is_the_callers_own_and_outlives_the_runtime(void **state) {
    (void)state;
    const char *const variants[] = {"runtime.backends=ref",
                                    "runtime.backends=ref;passes.disable=all"};
    for (size_t i = 0; i < 2; i++) {
        ebb_error error;
        ebb_runtime *runtime = make_runtime(variants[i], NULL);
        ebb_model *model = load_model(runtime, TEST_MODEL("passed_through"));
        assert_true(ebb_runtime_release(runtime) > 0); /* the model keeps it alive */
        ebb_tensor *input = copy_floats((int64_t[]){2}, 1, (float[]){1, 2});
        ebb_tensor *outputs[5] = {NULL};
        assert_ok(ebb_model_run(model, NULL, &input, 1, outputs, 5, NULL, &error));
        ebb_model_release(model);
        memset(ebb_tensor_data(input), 0, ebb_tensor_bytes(input));
        const float expected[][2] = {{1, 2}, {1, 2}, {5, 6}, {-1, -2}, {-1, -2}};
        for (size_t output = 0; output < 5; output++) {
            assert_floats(outputs[output], expected[output], 2);
            memset(ebb_tensor_data(outputs[output]), 0, 2 * sizeof(float));
            ebb_tensor_release(outputs[output]);
        }
        ebb_tensor_release(input);
    }
}

static void nothing_depends_on_the_source_after_load(void **state) {
    (void)state;
    static char bytes[1 << 16];
    const char *path = BUILD_DIR "/tests/api/overwritten.onnx";
    FILE *file = fopen(TEST_MODEL("convnet"), "rb");
    require(file, "no model");
    const size_t size = fread(bytes + 1, 1, sizeof bytes - 1, file); /* at an odd address */
    fclose(file);
    file = fopen(path, "wb");
    require(file, "cannot write %s", path);
    fwrite(bytes + 1, 1, size, file);
    fclose(file);

    ebb_error error;
    ebb_runtime *runtime = make_runtime("", NULL);
    ebb_model *models[2] = {load_model(runtime, path)};
    assert_ok(ebb_model_load_bytes(runtime, bytes + 1, size, NULL, &models[1], &error));
    assert_int_equal(truncate(path, 0), 0);
    unlink(path);
    memset(bytes, 0xff, sizeof bytes);
    ebb_tensor *input = make_floats((int64_t[]){1, 3, 6, 6}, 4, 1);
    ebb_tensor *expected = run_on_reference(TEST_MODEL("convnet"), input);
    for (size_t i = 0; i < 2; i++) {
        ebb_tensor *actual = run_model(models[i], input);
        assert_true(are_close(actual, expected));
        ebb_tensor_release(actual);
        ebb_model_release(models[i]);
    }
    ebb_tensor_release(input);
    ebb_tensor_release(expected);
    finish(runtime, NULL);
}

static void plans_and_states_stay_bounded_over_many_shapes(void **state) {
    (void)state;
    ebb_runtime *runtime = make_runtime("memory.cache_limit=256K;runtime.threads=1", NULL);
    ebb_model *model = load_model(runtime, TEST_MODEL("convnet"));
    uint64_t halfway = 0;
    for (int64_t i = 0; i < 400; i++) {
        ebb_tensor *input = make_floats((int64_t[]){1, 3, 20 - i / 20, 20 - i % 20}, 4, 1);
        ebb_tensor_release(run_model(model, input));
        ebb_tensor_release(input);
        halfway = i == 200 ? current_bytes(runtime) : halfway;
    }
    assert_in_range(current_bytes(runtime), 1, halfway + (32 << 10));
    finish(runtime, model);
}

#define pair_test(test) cmocka_unit_test_setup_teardown(test, set_up_pair, tear_down_pair)

int main(void) {
    const struct CMUnitTest tests[] = {
        pair_test(a_model_shows_its_ports_and_metadata),
        pair_test(outputs_land_in_the_callers_memory_or_in_new_tensors),
        pair_test(wrong_inputs_are_refused_by_name),
        pair_test(wrong_outputs_are_refused_by_name),
        pair_test(a_struct_whose_size_was_not_set_is_refused),
        cmocka_unit_test(impossible_tensors_are_refused),
        cmocka_unit_test(every_output_is_the_callers_own_and_outlives_the_runtime),
        cmocka_unit_test(nothing_depends_on_the_source_after_load),
        cmocka_unit_test(plans_and_states_stay_bounded_over_many_shapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
