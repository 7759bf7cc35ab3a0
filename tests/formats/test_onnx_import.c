/* The importer on its own: where weights are left, and what damaged input does to it. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/graph/verify.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/structure.h"
#include "tests/formats/sample_model.h"

typedef struct fixture {
    ebb_ledger ledger;
    ebb_module module;
    ebb_error error;
} fixture;

static void begin(fixture *test) {
    memset(test, 0, sizeof *test);
    ebb_module_init(&test->module, (ebb_tag){.ledger = &test->ledger});
}

static void end(fixture *test) {
    ebb_module_destroy(&test->module);
    assert_int_equal(test->ledger.total.current, 0);
}

static ebb_status import(fixture *test, const message *model, const char *data_dir) {
    return ebb_onnx_import_bytes(&test->module, model->bytes, model->size, data_dir, &test->error);
}

/* Imports and verifies a copy of just that size, so that a sanitizer sees a read past its end. */
static ebb_status load_prefix(fixture *test, const message *model, size_t size) {
    void *copy = malloc(size ? size : 1);
    assert_non_null(copy);
    memcpy(copy, model->bytes, size);
    ebb_status status = ebb_onnx_import_bytes(&test->module, copy, size, NULL, &test->error);
    if (status == EBB_OK) {
        status = ebb_graph_verify(test->module.main, &test->error);
    }
    free(copy);
    if (status != EBB_OK) {
        assert_int_equal(test->error.status, status);
        assert_true(test->error.message[0]);
    }
    return status;
}

/* `path` ends in XXXXXX, and is in the working folder. */
static void write_file(char *path, const void *bytes, size_t size) {
    const int file = mkstemp(path);
    assert_int_equal(write(file, bytes, size), size);
    close(file);
}

static void assert_counts_up(fixture *test, const ebb_value *constant) {
    float weights[SAMPLE_WEIGHTS];
    assert_int_equal(ebb_tensor_size(&constant->tensor), sizeof weights);
    assert_int_equal(ebb_constant_read(&test->module, constant, weights, &test->error), EBB_OK);
    for (int i = 0; i < SAMPLE_WEIGHTS; i++) {
        assert_true(weights[i] == (float)i);
    }
}

static void weights_in_bytes_are_not_copied(void **state) {
    (void)state;
    const message model = sample_model();
    fixture test;
    begin(&test);
    assert_int_equal(import(&test, &model, NULL), EBB_OK);
    ebb_value *const *inputs = test.module.main->first->inputs;
    for (size_t i = 1; i <= 3; i++) {
        const uintptr_t offset = (uintptr_t)inputs[i]->blob.memory - (uintptr_t)model.bytes;
        assert_int_equal(offset < model.size, strcmp(inputs[i]->name, "unpacked") != 0);
        assert_counts_up(&test, inputs[i]);
    }
    end(&test);
}

static void weights_in_a_file_are_left_there(void **state) {
    (void)state;
    const message model = sample_model();
    char path[] = "model-XXXXXX";
    write_file(path, model.bytes, model.size);
    fixture test;
    begin(&test);
    const ebb_status status = ebb_onnx_import_file(&test.module, path, &test.error);
    unlink(path);
    assert_int_equal(status, EBB_OK);
    ebb_value *const *inputs = test.module.main->first->inputs;
    for (size_t i = 1; i <= 3; i++) {
        assert_int_equal(inputs[i]->blob.memory == NULL, strcmp(inputs[i]->name, "unpacked") != 0);
        assert_counts_up(&test, inputs[i]);
    }
    end(&test);
}

/* It is cut after its size was taken: first before it is copied, and then afterwards. */
static void a_file_that_shrinks_gives_an_error_and_no_signal(void **state) {
    (void)state;
    const message model = sample_model();
    for (int copied = 0; copied < 2; copied++) {
        char path[] = "model-XXXXXX";
        write_file(path, model.bytes, model.size);
        fixture test;
        begin(&test);
        test.module.file = open(path, O_RDWR | O_CLOEXEC);
        unlink(path);
        assert_int_equal(ftruncate(test.module.file, (off_t)model.size - !copied), 0);
        ebb_onnx_structure structure;
        const ebb_status status =
            ebb_onnx_structure_read(&structure, &test.module, model.size, &test.error);
        assert_int_equal(status, copied ? EBB_OK : EBB_ERROR_MODEL);
        if (copied) {
            assert_int_equal(ftruncate(test.module.file, 0), 0);
            assert_memory_equal(structure.data, model.bytes, model.size);
        } else {
            assert_non_null(strstr(test.error.message, "cut short during the load"));
        }
        ebb_onnx_structure_release(&structure);
        end(&test);
    }
}

static void bodies_capture_values_but_not_stored_constants(void **state) {
    (void)state;
    const message model = sample_model();
    fixture test;
    begin(&test);
    assert_int_equal(load_prefix(&test, &model, model.size), EBB_OK);
    const ebb_node *loop = test.module.main->first->next->next;
    assert_true(ebb_node_is(loop, "", "Loop"));
    assert_int_equal(loop->input_count, 4);
    assert_int_equal(loop->capture_count, 1);
    assert_null(loop->inputs[0]);
    assert_string_equal(loop->inputs[3]->name, "clipped");

    const ebb_node *branch = loop->bodies[0]->first;
    assert_int_equal(branch->capture_count, 2);
    assert_int_equal(branch->bodies[0]->input_count, 2);
    assert_int_equal(branch->bodies[1]->input_count, 2);
    assert_string_equal(branch->bodies[0]->first->inputs[2]->name, "raw");
    assert_true(branch->bodies[0]->first->inputs[2]->constant);
    end(&test);
}

static void bytes_find_external_data_only_in_a_given_folder(void **state) {
    (void)state;
    float weights[SAMPLE_WEIGHTS];
    for (int i = 0; i < SAMPLE_WEIGHTS; i++) {
        weights[i] = (float)i;
    }
    char path[] = "weights-XXXXXX";
    write_file(path, weights, sizeof weights);
    const message model = model_with_external_data(path);
    fixture test;

    begin(&test);
    assert_int_equal(import(&test, &model, NULL), EBB_ERROR_MODEL);
    assert_non_null(strstr(test.error.message, "model.data_dir"));
    end(&test);

    begin(&test);
    assert_int_equal(import(&test, &model, "."), EBB_OK);
    assert_counts_up(&test, test.module.main->first->inputs[1]);
    end(&test);
    unlink(path);
}

static void a_plugins_op_is_found_by_its_domain(void **state) {
    (void)state;
    static const ebb_schema blur = {.domain = "my", .name = "Blur", .inputs = "T", .outputs = "T"};
    static const ebb_schema *const schemas[] = {&blur};
    static const char *const domains[] = {"my", "other", ""};
    for (size_t i = 0; i < EBB_COUNT_OF(domains); i++) {
        const message model = model_of_op(domains[i], "Blur");
        fixture test;
        begin(&test);
        test.module.plugin_schemas = schemas;
        test.module.plugin_schema_count = EBB_COUNT_OF(schemas);
        assert_int_equal(import(&test, &model, NULL), i == 0 ? EBB_OK : EBB_ERROR_UNSUPPORTED);
        if (i == 0) {
            assert_ptr_equal(test.module.main->first->schema, &blur);
            assert_int_equal(ebb_op_int(&test.module.main->first->op, "level"), 3);
        }
        end(&test);
    }
}

static void a_tensor_is_imported_only_when_whole(void **state) {
    (void)state;
    const message tensor = sample_tensor();
    for (size_t size = 0; size <= tensor.size; size++) {
        fixture test;
        ebb_value *constant = NULL;
        begin(&test);
        const ebb_status status =
            ebb_onnx_import_tensor(&test.module, tensor.bytes, size, &constant, &test.error);
        assert_int_equal(status, size == tensor.size ? EBB_OK : EBB_ERROR_MODEL);
        if (status == EBB_OK) {
            assert_int_equal(constant->tensor.dtype, EBB_INT16);
            assert_memory_equal(constant->tensor.data, ((int16_t[]){-2, 300}), 4);
        }
        end(&test);
    }
}

static void every_truncation_is_named_as_one(void **state) {
    (void)state;
    const message model = sample_model();
    for (size_t size = 0; size < model.size; size++) {
        fixture test;
        begin(&test);
        assert_int_equal(load_prefix(&test, &model, size), EBB_ERROR_MODEL);
        assert_non_null(strstr(test.error.message, size ? "truncated" : "empty"));
        end(&test);
    }
}

static uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

static void mutate(message *model, uint64_t *seed) {
    uint8_t *byte = &model->bytes[next_random(seed) % model->size];
    const uint8_t choices[] = {(uint8_t)next_random(seed), (uint8_t)(*byte + 1),
                               (uint8_t)(*byte - 1), (uint8_t)(*byte ^ 1U << next_random(seed) % 8),
                               model->bytes[next_random(seed) % model->size]};
    *byte = choices[next_random(seed) % sizeof choices];
}

static void a_mutated_model_loads_or_is_refused_cleanly(void **state) {
    (void)state;
    const message original = sample_model();
    size_t outcomes[EBB_ERROR_UNSUPPORTED + 1] = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 30000; round++) {
        message model = original;
        for (int edit = 0; edit <= round % 3; edit++) {
            mutate(&model, &seed);
        }
        fixture test;
        begin(&test);
        const ebb_status status = load_prefix(&test, &model, model.size);
        assert_true(status == EBB_OK || status == EBB_ERROR_MODEL ||
                    status == EBB_ERROR_UNSUPPORTED);
        outcomes[status]++;
        end(&test);
    }
    assert_true(outcomes[EBB_OK] && outcomes[EBB_ERROR_MODEL] && outcomes[EBB_ERROR_UNSUPPORTED]);
}

static void each_failed_allocation_is_reported(void **state) {
    (void)state;
    const message model = sample_model();
    for (uint64_t failing = 1;; failing++) {
        fixture test;
        begin(&test);
        test.ledger.first_failure = test.ledger.last_failure = failing;
        const ebb_status status = load_prefix(&test, &model, model.size);
        const bool reached = test.ledger.charges >= failing;
        assert_int_equal(status, reached ? EBB_ERROR_MEMORY : EBB_OK);
        end(&test);
        if (!reached) {
            assert_true(failing > 1);
            return;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_in_bytes_are_not_copied),
        cmocka_unit_test(weights_in_a_file_are_left_there),
        cmocka_unit_test(a_file_that_shrinks_gives_an_error_and_no_signal),
        cmocka_unit_test(bodies_capture_values_but_not_stored_constants),
        cmocka_unit_test(bytes_find_external_data_only_in_a_given_folder),
        cmocka_unit_test(a_plugins_op_is_found_by_its_domain),
        cmocka_unit_test(a_tensor_is_imported_only_when_whole),
        cmocka_unit_test(every_truncation_is_named_as_one),
        cmocka_unit_test(a_mutated_model_loads_or_is_refused_cleanly),
        cmocka_unit_test(each_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
