#include "tools/ebb/cases.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/ebb/describe.h"
#include "tools/ebb/files.h"
#include "tools/ebb/ranges.h"

static const char MODEL_FILE[] = "model.onnx";
static const char DATA_SET_PREFIX[] = "test_data_set_";
/* ONNX's own runner allows 1e-7, but two of its cases store more rounding than that for a zero. */
static const tolerance SUITE_TOLERANCE = {.relative = 1e-3, .absolute = 1e-6};
static const double BFLOAT16_STEP = 0x1p-7;

/* Roomier than any path that the system takes, so one that was cut short names no other file. */
typedef struct path {
    char text[PATH_MAX + 1];
} path;

static path path_in(const char *folder, const char *name) {
    const size_t length = strlen(folder);
    const bool ends_in_slash = length > 0 && folder[length - 1] == '/';
    path joined;
    const int needed =
        snprintf(joined.text, sizeof joined.text, "%s%s%s", folder, ends_in_slash ? "" : "/", name);
    return needed < 0 ? (path){0} : joined;
}

static path tensor_path(const char *folder, const char *role, size_t index) {
    phrase name = {0};
    phrase_add(&name, "%s_%zu.pb", role, index);
    return path_in(folder, name.text);
}

/* Of a path that path_in made. */
static const char *last_name(const char *text) {
    return strrchr(text, '/') + 1;
}

static bool exists(path file) {
    return access(file.text, F_OK) == 0;
}

static bool is_case(const char *folder) {
    return exists(path_in(folder, MODEL_FILE));
}

static bool is_data_set(const char *folder) {
    return strncmp(last_name(folder), DATA_SET_PREFIX, strlen(DATA_SET_PREFIX)) == 0;
}

static ebb_status add_path(json_t *paths, const char *text, ebb_error *error) {
    return json_array_append_new(paths, json_string_nocheck(text)) == 0 ? EBB_OK
                                                                        : OUT_OF_MEMORY(error);
}

static ebb_status list_folder(const char *folder, bool (*is_wanted)(const char *), json_t *paths,
                              ebb_error *error) {
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0) {
        return FAIL_ON_FILE(error, EBB_ERROR_INPUT, "list the folder", folder);
    }
    ebb_status status = EBB_OK;
    for (int i = 0; i < count; i++) {
        const path entry = path_in(folder, entries[i]->d_name);
        if (status == EBB_OK && entries[i]->d_name[0] != '.' && is_wanted(entry.text)) {
            status = add_path(paths, entry.text, error);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

ebb_status cases_find(const char *folder, json_t *paths, ebb_error *error) {
    if (is_case(folder)) {
        return add_path(paths, folder, error);
    }
    const size_t before = json_array_size(paths);
    TRY(list_folder(folder, is_case, paths, error));
    if (json_array_size(paths) == before) {
        return FAIL(error, EBB_ERROR_INPUT,
                    "'%s' has no case: there is no %s in it, nor in a folder directly inside it",
                    folder, MODEL_FILE);
    }
    return EBB_OK;
}

static ebb_status take_tolerance(const json_t *facts, const char *key, double *part,
                                 ebb_error *error) {
    const json_t *given = json_object_get(facts, key);
    if (given && (!json_is_number(given) || json_number_value(given) < 0)) {
        return FAIL(error, EBB_ERROR_INPUT, "data.json: '%s' must be a number from 0 up", key);
    }
    if (given && *part == UNSET_TOLERANCE) {
        *part = json_number_value(given);
    }
    return EBB_OK;
}

static ebb_status read_tolerance(const char *folder, tolerance *allowed, ebb_error *error) {
    const path name = path_in(folder, "data.json");
    if (!exists(name)) {
        return EBB_OK;
    }
    file_bytes file;
    TRY(file_map(name.text, &file, error));
    json_error_t fault;
    json_t *facts = json_loadb(file.bytes, file.size, 0, &fault);
    file_unmap(file);
    ebb_status status =
        json_is_object(facts)
            ? take_tolerance(facts, "rtol", &allowed->relative, error)
            : FAIL(error, EBB_ERROR_INPUT, "data.json: %s", facts ? "it is no object" : fault.text);
    if (status == EBB_OK) {
        status = take_tolerance(facts, "atol", &allowed->absolute, error);
    }
    json_decref(facts);
    return status;
}

/* The default is finer than bfloat16 itself, where it would forbid any other order of rounding. */
static tolerance with_defaults(tolerance allowed, ebb_dtype dtype) {
    if (allowed.relative == UNSET_TOLERANCE) {
        allowed.relative = dtype == EBB_BFLOAT16 ? BFLOAT16_STEP : SUITE_TOLERANCE.relative;
    }
    if (allowed.absolute == UNSET_TOLERANCE) {
        allowed.absolute = SUITE_TOLERANCE.absolute;
    }
    return allowed;
}

static ebb_status read_tensors(const char *folder, const char *role, ebb_tensor **tensors,
                               size_t count, ebb_error *error) {
    if (exists(tensor_path(folder, role, count))) {
        return FAIL(error, EBB_ERROR_INPUT, "it has %s_%zu.pb, but the model has only %zu %s%s",
                    role, count, count, role, count == 1 ? "" : "s");
    }
    for (size_t i = 0; i < count; i++) {
        file_bytes file;
        TRY(file_map(tensor_path(folder, role, i).text, &file, error));
        const ebb_status status = ebb_tensor_parse_onnx(file.bytes, file.size, &tensors[i], error);
        file_unmap(file);
        if (status != EBB_OK) {
            error_prefix(error, "%s_%zu.pb", role, i);
            return status;
        }
    }
    return EBB_OK;
}

typedef struct visit_plan {
    tolerance asked;
    data_set_visitor *visit;
    void *user;
} visit_plan;

static ebb_status visit_data_set(const visit_plan *plan, const char *folder, data_set *set,
                                 ebb_error *error) {
    set->name = last_name(folder);
    TRY(read_tensors(folder, "input", set->inputs, set->input_count, error));
    TRY(read_tensors(folder, "output", set->expected, set->output_count, error));
    for (size_t i = 0; i < set->output_count; i++) {
        set->allowed[i] = with_defaults(plan->asked, ebb_tensor_dtype(set->expected[i]));
    }
    return plan->visit(plan->user, set, error);
}

static ebb_status visit_data_sets(const visit_plan *plan, ebb_model *model, const char *folder,
                                  ebb_error *error) {
    const path model_path = path_in(folder, MODEL_FILE);
    data_set set = {.model_path = model_path.text,
                    .model = model,
                    .input_count = ebb_model_input_count(model),
                    .output_count = ebb_model_output_count(model)};
    set.inputs = calloc(set.input_count + 1, sizeof *set.inputs);
    set.expected = calloc(set.output_count + 1, sizeof *set.expected);
    set.allowed = calloc(set.output_count + 1, sizeof *set.allowed);
    json_t *folders = json_array();
    ebb_status status = set.inputs && set.expected && set.allowed && folders
                            ? list_folder(folder, is_data_set, folders, error)
                            : OUT_OF_MEMORY(error);
    if (status == EBB_OK && json_array_size(folders) == 0) {
        status = FAIL(error, EBB_ERROR_INPUT, "it has no folder %sN", DATA_SET_PREFIX);
    }
    for (size_t i = 0; status == EBB_OK && i < json_array_size(folders); i++) {
        status = visit_data_set(plan, json_string_value(json_array_get(folders, i)), &set, error);
        tensors_release(set.inputs, set.input_count);
        tensors_release(set.expected, set.output_count);
        if (status != EBB_OK) {
            error_prefix(error, "%s", set.name);
        }
    }
    json_decref(folders);
    free(set.inputs);
    free(set.expected);
    free(set.allowed);
    return status;
}

/* `record` may be NULL. */
static ebb_status load_and_visit(ebb_runtime *runtime, const char *folder, visit_plan plan,
                                 json_t *record, ebb_error *error) {
    TRY(read_tolerance(folder, &plan.asked, error));
    ebb_model *model = NULL;
    TRY(ebb_model_load(runtime, path_in(folder, MODEL_FILE).text, NULL, &model, error));
    ebb_status status = EBB_OK;
    if (record) {
        status = report_add(
            record, json_pack("{so}", "nodes_by_backend", describe_placement(model)), error);
    }
    if (status == EBB_OK) {
        status = visit_data_sets(&plan, model, folder, error);
    }
    ebb_model_release(model);
    return status;
}

ebb_status case_visit(ebb_runtime *runtime, const char *folder, tolerance asked,
                      data_set_visitor *visit, void *user, ebb_error *error) {
    return load_and_visit(runtime, folder, (visit_plan){asked, visit, user}, NULL, error);
}

ebb_status data_set_check(void *unused, const data_set *set, ebb_error *error) {
    (void)unused;
    ebb_tensor **actual = calloc(set->output_count + 1, sizeof *actual);
    ebb_status status = actual ? ebb_model_run(set->model, NULL, set->inputs, set->input_count,
                                               actual, set->output_count, NULL, error)
                               : OUT_OF_MEMORY(error);
    for (size_t i = 0; status == EBB_OK && set->expected && i < set->output_count; i++) {
        status = tensors_compare(actual[i], set->expected[i], set->allowed[i], error);
        if (status != EBB_OK) {
            error_prefix(error, "output '%s'", ebb_model_output_at(set->model, i)->name);
        }
    }
    tensors_release(actual, set->output_count);
    free(actual);
    return status;
}

ebb_status case_check(ebb_runtime *runtime, const char *folder, tolerance asked, json_t *record,
                      ebb_error *error) {
    return load_and_visit(runtime, folder, (visit_plan){asked, data_set_check, NULL}, record,
                          error);
}
