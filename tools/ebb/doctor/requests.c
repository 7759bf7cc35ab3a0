#include "tools/ebb/doctor/requests.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/ebb/inputs.h"
#include "tools/ebb/settings.h"

/* The small requests of a range are the smallest of this many. */
enum { CANDIDATES = 64 };

static ebb_status append_flags(command_line *line, const command_line *more, ebb_error *error) {
    given_flag *all = reallocarray(line->given, line->count + more->count + 1, sizeof *all);
    if (!all) {
        return OUT_OF_MEMORY(error);
    }
    memcpy(all + line->count, more->given, more->count * sizeof *all);
    line->given = all;
    line->count += more->count;
    return EBB_OK;
}

ebb_status command_line_copy(const command_line *line, command_line *out_copy, ebb_error *error) {
    *out_copy = (command_line){.operand = line->operand};
    return append_flags(out_copy, line, error);
}

ebb_status command_line_add(command_line *line, char *const *words, ebb_error *error) {
    const flag_group *const groups[] = {&settings_flags, &input_flags, NULL};
    command_line more;
    ebb_status status = command_line_parse(&more, groups, words, error);
    if (status == EBB_OK) {
        status = append_flags(line, &more, error);
    }
    command_line_release(&more);
    return status;
}

typedef struct folder_entry {
    const char *name, *path;
    struct stat facts;
} folder_entry;

typedef ebb_status entry_visitor(json_t *into, const folder_entry *entry, ebb_error *error);

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static ebb_status visit_entry(const char *folder, const char *name, entry_visitor *visit,
                              json_t *into, ebb_error *error) {
    char *path = NULL;
    if (asprintf(&path, "%s/%s", folder, name) < 0) {
        return OUT_OF_MEMORY(error);
    }
    folder_entry entry = {.name = name, .path = path};
    const ebb_status status = stat(path, &entry.facts) == 0
                                  ? visit(into, &entry, error)
                                  : FAIL_ON_FILE(error, EBB_ERROR_INPUT, "read", path);
    free(path);
    return status;
}

static ebb_status visit_folder(const char *path, entry_visitor *visit, json_t *into,
                               ebb_error *error) {
    struct dirent **entries = NULL;
    const int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0) {
        return FAIL_ON_FILE(error, EBB_ERROR_INPUT, "list", path);
    }
    ebb_status status =
        count > 0 ? EBB_OK : FAIL(error, EBB_ERROR_INPUT, "the folder '%s' is empty", path);
    for (int i = 0; i < count; i++) {
        if (status == EBB_OK) {
            status = visit_entry(path, entries[i]->d_name, visit, into, error);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* A request is {name, bytes, flags}. Paths need not be UTF-8, and are never written as JSON. */
static ebb_status add_file(json_t *request, const char *prefix, const folder_entry *file,
                           ebb_error *error) {
    char *word = NULL;
    if (asprintf(&word, "--input=%s%s", prefix, file->path) < 0) {
        return OUT_OF_MEMORY(error);
    }
    const int failed =
        json_array_append_new(json_object_get(request, "flags"), json_string_nocheck(word));
    free(word);
    const double bytes = number_at(request, "bytes") + (double)file->facts.st_size;
    return failed ? OUT_OF_MEMORY(error)
                  : report_add(request, json_pack("{sf}", "bytes", bytes), error);
}

static ebb_status add_named_file(json_t *request, const folder_entry *file, ebb_error *error) {
    const char *dot = strrchr(file->name, '.');
    phrase prefix = {0};
    phrase_add(&prefix, "%.*s=", (int)(dot ? (size_t)(dot - file->name) : strlen(file->name)),
               file->name);
    return add_file(request, prefix.text, file, error);
}

static ebb_status add_request(json_t *folder, const folder_entry *entry, ebb_error *error) {
    json_t *request = json_pack("{so s[]}", "name", text_value(entry->name), "flags");
    if (json_array_append_new(folder, request) != 0) {
        return OUT_OF_MEMORY(error);
    }
    return S_ISDIR(entry->facts.st_mode) ? visit_folder(entry->path, add_named_file, request, error)
                                         : add_file(request, "", entry, error);
}

ebb_status folder_list(const char *path, json_t **out_folder, ebb_error *error) {
    *out_folder = json_array();
    TRY(visit_folder(path, add_request, *out_folder, error));
    *out_folder = sorted_by(*out_folder, "bytes");
    return *out_folder ? EBB_OK : OUT_OF_MEMORY(error);
}

static const json_t *entry_of(const json_t *folder, uint64_t request) {
    const size_t count = json_array_size(folder);
    if (request >= SMALLEST_REQUEST) {
        return json_array_get(folder, request == SMALLEST_REQUEST ? count - 1 : 0);
    }
    return json_array_get(folder, request % count);
}

static ebb_status reread_inputs(job *work, ebb_error *error) {
    workload_release(&work->load);
    return inputs_read(work->line, work->model, &work->load, error);
}

/* Calls `read` as if the entry's files had been given by flags. */
static ebb_status with_files(job *work, const json_t *entry,
                             ebb_status (*read)(job *work, ebb_error *error), ebb_error *error) {
    const command_line *typed = work->line;
    const json_t *flags = json_object_get(entry, "flags");
    command_line line;
    ebb_status status = command_line_copy(typed, &line, error);
    for (size_t i = 0; status == EBB_OK && i < json_array_size(flags); i++) {
        char *const words[] = {(char *)json_string_value(json_array_get(flags, i)), NULL};
        status = command_line_add(&line, words, error);
    }
    if (status == EBB_OK) {
        work->line = &line;
        status = read(work, error);
        work->line = typed;
    }
    command_line_release(&line);
    return status;
}

ebb_status requests_prepare(job *work, const json_t *folder, ebb_error *error) {
    return folder ? with_files(work, entry_of(folder, SMALLEST_REQUEST), job_read_inputs, error)
                  : job_read_inputs(work, error);
}

ebb_status requests_draw(job *work, const json_t *folder, uint64_t request, filling values,
                         phrase *out_name, ebb_error *error) {
    tensors_release(work->inputs, work->input_count);
    if (folder) {
        const json_t *entry = entry_of(folder, request);
        *out_name = (phrase){0};
        phrase_add(out_name, "%s", text_at(entry, "name"));
        TRY(with_files(work, entry, reread_inputs, error));
    } else {
        *out_name = workload_phrase(&work->load, request);
    }
    return workload_draw(&work->load, request, values, work->inputs, error);
}

/* UINT64_MAX if the request cannot be made. It leaves the job without inputs. */
static uint64_t input_bytes(const job *work, uint64_t request) {
    ebb_error error;
    tensors_release(work->inputs, work->input_count);
    const bool drawn =
        workload_draw(&work->load, request, FILL_NOTHING, work->inputs, &error) == EBB_OK;
    uint64_t bytes = drawn ? 0 : UINT64_MAX;
    for (size_t i = 0; drawn && i < work->input_count; i++) {
        bytes += ebb_tensor_bytes(work->inputs[i]);
    }
    tensors_release(work->inputs, work->input_count);
    return bytes;
}

size_t requests_sample(const job *work, const json_t *folder, uint64_t out_requests[MOST_SAMPLES]) {
    const uint64_t choices = folder ? json_array_size(folder) : work->load.shape_count;
    const size_t count = choices < MOST_SAMPLES ? choices : MOST_SAMPLES;
    out_requests[count - 1] = LARGEST_REQUEST;
    out_requests[0] = SMALLEST_REQUEST;
    /* Each is the smallest that is larger than the one before. */
    for (size_t i = 1; i + 1 < count; i++) {
        out_requests[i] = choices - 1 - i;
        const uint64_t previous = folder ? 0 : input_bytes(work, out_requests[i - 1]);
        uint64_t least = UINT64_MAX;
        for (uint64_t request = 0; !folder && request < CANDIDATES; request++) {
            const uint64_t bytes = input_bytes(work, request);
            if (bytes > previous && bytes < least) {
                least = bytes;
                out_requests[i] = request;
            }
        }
    }
    return count;
}
