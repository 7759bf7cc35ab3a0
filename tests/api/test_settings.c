#include <stdio.h>
#include <unistd.h>

#include "tests/support/session.h"

#define INI_FILE BUILD_DIR "/tests/api/test_settings.ini"

static void bad_keys_and_values_are_refused_by_name(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"runtime.thread", "2", "did you mean 'runtime.threads'?"},
        {"threads", "2", "did you mean 'runtime.threads'?"},
        {"runtime.threads", "two", "runtime.threads is 'two', but must be a number"},
        {"runtime.threads", "-1", "must be a number"},
        {"runtime.threads", "1025", "up to 1024"},
        {"runtime.precision", "fp8", "fp32, tf32, bf16 or fp16"},
        {"memory.limit", "0", "a size such as"},
        {"memory.limit", "1.5", "a size such as"},
        {"memory.limit", "1,5G", "a size such as"},
        {"memory.limit", "999999999999T", "a size such as"},
        {"passes.disable", "fuse-gelu,fold-constant", "did you mean 'fold-constants'?"},
        {"onednn.enabled", "maybe", "yes or no"},
        {"ref.enabled", "no", "cannot be disabled"},
    };
    ebb_error error;
    ebb_settings *settings = make_settings("", NULL);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_refused(ebb_settings_set(settings, cases[i][0], cases[i][1], &error),
                       EBB_ERROR_SETTING, cases[i][2]);
    }
    ebb_settings_release(settings);
}

static void a_value_is_read_back_by_its_key(void **state) {
    (void)state;
    ebb_settings *settings = make_settings("runtime.threads=2;cuda.device=1", NULL);
    assert_string_equal(ebb_settings_get(settings, "runtime.threads"), "2");
    assert_string_equal(ebb_settings_get(settings, "CUDA.Device"), "1");
    assert_null(ebb_settings_get(settings, "memory.limit"));
    assert_null(ebb_settings_get(settings, "threads"));
    ebb_settings_release(settings);
}

static void names_of_backends_and_their_keys_are_checked_at_creation(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"runtime.backends=rev", "unknown backend 'rev'; did you mean 'ref'?"},
        {"memroy.limit=1G", "did you mean 'memory'?"},
        {"runtime.plugins=" TEST_PLUGIN("sample") ";sample.falt=1", "did you mean 'sample.fault'?"},
        {"runtime.plugin_dirs=" BUILD_DIR "/nowhere", "nowhere': No such file"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ebb_error error;
        ebb_runtime *runtime = NULL;
        assert_refused(try_runtime(cases[i][0], NULL, &runtime, &error), EBB_ERROR_SETTING,
                       cases[i][1]);
    }
}

static uint64_t limit_of(const ebb_settings *settings) {
    ebb_error error;
    ebb_runtime *runtime = NULL;
    assert_ok(ebb_runtime_create(settings, &runtime, &error));
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    finish(runtime, NULL);
    return usage.limit_bytes;
}

static void sizes_are_read_as_people_write_them(void **state) {
    (void)state;
    const char *const forms[] = {"1572864", "1536k", "1536 KB", " 1.5M ", "1.5MiB", "1.50 mb"};
    for (size_t i = 0; i < sizeof forms / sizeof forms[0]; i++) {
        ebb_error error;
        ebb_settings *settings = make_settings("runtime.backends=ref", NULL);
        assert_ok(ebb_settings_set(settings, "Memory.Limit", forms[i], &error));
        assert_int_equal(limit_of(settings), 1572864);
        ebb_settings_release(settings);
    }
}

static ebb_status read_text(ebb_settings *settings, const char *text, ebb_error *error) {
    FILE *file = fopen(INI_FILE, "wb");
    require(file, "cannot write " INI_FILE);
    fputs(text, file);
    fclose(file);
    const ebb_status status = ebb_settings_read_file(settings, INI_FILE, error);
    unlink(INI_FILE);
    return status;
}

static void a_file_is_read_as_people_type_it(void **state) {
    (void)state;
    const char *const texts[] = {
        "[memory]\nlimit = 1M\n",
        "; note\r\n[Memory]\r\n\r\n  LIMIT=\"1 MB\"\r\n",
        "# note\n[memory]\nlimit = 1M ; note",
    };
    for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++) {
        ebb_error error;
        ebb_settings *settings = make_settings("runtime.backends=ref;memory.limit=2M", NULL);
        assert_ok(read_text(settings, texts[i], &error));
        assert_int_equal(limit_of(settings), 1 << 20);
        ebb_settings_release(settings);
    }
}

static void a_bad_file_names_its_fault_and_changes_nothing(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"[memory]\nlimit = 1M\nlimmit = 1M\n", "did you mean 'memory.limit'?"},
        {"limit = 1M\n", "'limit' comes before any section"},
        {"[memory]\nlimit: 1M\n", "not an INI file"},
        {"\xef\xbb\xbf[memory]\nlimit = 1M\n", "byte-order mark"},
    };
    ebb_error error;
    ebb_settings *settings = make_settings("runtime.backends=ref;memory.limit=2M", NULL);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_refused(read_text(settings, cases[i][0], &error), EBB_ERROR_SETTING, cases[i][1]);
    }
    assert_refused(ebb_settings_read_file(settings, INI_FILE, &error), EBB_ERROR_SETTING,
                   "No such file");
    assert_refused(ebb_settings_read_file(settings, BUILD_DIR, &error), EBB_ERROR_SETTING,
                   "directory");
    assert_int_equal(limit_of(settings), 2 << 20);
    ebb_settings_release(settings);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_keys_and_values_are_refused_by_name),
        cmocka_unit_test(a_value_is_read_back_by_its_key),
        cmocka_unit_test(names_of_backends_and_their_keys_are_checked_at_creation),
        cmocka_unit_test(sizes_are_read_as_people_write_them),
        cmocka_unit_test(a_file_is_read_as_people_type_it),
        cmocka_unit_test(a_bad_file_names_its_fault_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
