#include "tools/ebb/conform/life_checks.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "tools/ebb/conform/device_check.h"
#include "tools/ebb/conform/devices.h"
#include "tools/ebb/conform/monitor.h"
#include "tools/ebb/conform/op_checks.h"
#include "tools/ebb/conform/symbols.h"
#include "tools/ebb/process.h"

/* Memory is read after each round of cycles, and the first round only warms libraries up. */
enum { ROUNDS = 3, CYCLES = 8, MOST_SAMPLES = 8, MOST_GROWTH_BYTES = CYCLES * (32 << 10) };

/* ---- Opening ---- */

static void note_name(void *user, const ebb_backend_info *backend) {
    const inquiry *asked = user;
    board *all = asked->board;
    if (strcmp(backend->path, asked->plugin) != 0 || *all->plugin_name.text) {
        return;
    }
    phrase_add(&all->plugin_name, "%s", backend->name);
    if (backend->reason) {
        all->refusal = FAIL(&all->error, EBB_ERROR_UNAVAILABLE, "backend '%s' is not loaded: %s",
                            backend->name, backend->reason);
    }
}

/* The core sees the file first, since it has the words for one that is no plugin. */
static ebb_status open_twice(const inquiry *asked, ebb_error *error) {
    board *all = asked->board;
    session in;
    TRY(session_open(asked, false, &in, error));
    ebb_runtime_visit_backends(in.runtime, note_name, (void *)asked);
    session_close(&in);
    TRY(all->refusal);
    TRY(session_open(asked, true, &in, error));
    for (const watched_device *device = monitor_devices(); device; device = device->next) {
        check_device(&device->real, in.check);
    }
    all->left_by_open = session_close(&in);
    leftovers_judge(all->left_by_open, (leftovers){0}, in.check, RULE_LEAKS);
    if (all->kernel_count == 0) {
        check_break(in.check, RULE_CASES, "it adds no kernel, so there is nothing to check");
    }
    return EBB_OK;
}

void check_open(const inquiry *asked) {
    asked->board->refusal = open_twice(asked, &asked->board->error);
}

void check_failed_open(const inquiry *asked) {
    check *current = board_current(asked->board);
    current->at_stake = RULE_ALLOCATION_FAILURE;
    uint64_t refused = 0;
    do {
        monitor_set((conditions){.refused_allocation = ++refused});
        current->variation = (phrase){0};
        phrase_add(&current->variation, "with allocation or registration %" PRIu64 " refused",
                   refused);
        session in;
        ebb_error error = {0};
        const ebb_status status = session_open(asked, true, &in, &error);
        if (status == EBB_OK && monitor.seen.was_refused_a_registration) {
            check_break(current, RULE_ALLOCATION_FAILURE,
                        "open succeeds although add_kernel, add_op or add_device has failed");
        } else if (status != EBB_OK && status != EBB_ERROR_MEMORY) {
            check_break(current, RULE_ALLOCATION_FAILURE,
                        "open fails, but not with EBB_ERROR_MEMORY: %s", error.message);
        }
        current->taken += monitor.seen.was_refused;
        session_end(&in, RULE_ALLOCATION_FAILURE);
    } while (monitor.seen.was_refused && !current->broken);
}

/* ---- Exports ---- */

typedef struct export_list {
    bool has_entry;
    size_t count; /* of the others */
    phrase names;
} export_list;

static void note_export(void *user, const char *name) {
    export_list *list = user;
    if (strcmp(name, "ebb_plugin_entry") == 0) {
        list->has_entry = true;
    } else {
        phrase_add(&list->names, "%s%s", list->count++ ? ", " : "", name);
    }
}

void check_exports(const inquiry *asked) {
    check *current = board_current(asked->board);
    export_list list = {0};
    if (symbols_visit_exports(asked->plugin, note_export, &list, &(ebb_error){0}) != EBB_OK ||
        !list.has_entry) {
        check_break(current, RULE_EXPORTS,
                    "the file's section headers lead to no ebb_plugin_entry, so neither its "
                    "exports nor its calls of malloc can be seen");
    } else if (list.count) {
        check_break(current, RULE_EXPORTS,
                    "hide the %zu symbol%s that it exports besides ebb_plugin_entry: %s",
                    list.count, list.count == 1 ? "" : "s", list.names.text);
    }
}

/* ---- Unloading ---- */

static bool has_sample(const check *other) {
    return (other->kind == CHECK_OP || other->kind == CHECK_CASE) && other->taken && !other->broken;
}

static ebb_status run_samples(session *in, ebb_error *error) {
    const board *all = in->inquiry->board;
    size_t count = 0, seen = 0;
    for (size_t i = 0; i < all->check_count; i++) {
        count += has_sample(&all->checks[i]);
    }
    for (size_t i = 0; i < all->check_count; i++) {
        if (has_sample(&all->checks[i]) && seen++ % (1 + (count - 1) / MOST_SAMPLES) == 0) {
            TRY(check_run_sample(in, &all->checks[i], error));
        }
    }
    return EBB_OK;
}

static bool is_mapped(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
        dlclose(library);
    }
    return library != NULL;
}

/* Without the monitor, which holds the library itself. `ref` goes only with its runtime. */
static ebb_status cycle(const inquiry *asked, ebb_error *error) {
    const char *name = asked->board->plugin_name.text;
    session in;
    TRY(session_open(asked, false, &in, error));
    TRY(run_samples(&in, error));
    TRY(strcmp(name, "ref") != 0 ? ebb_runtime_unload_backend(in.runtime, name, error) : EBB_OK);
    session_end(&in, RULE_LEAKS);
    if (is_mapped(asked->plugin)) {
        return FAIL(
            error, ERROR_CHECK,
            "it stays mapped after it is unloaded; look for RTLD_NODELETE, a second dlopen, "
            "a thread-local destructor or a unique symbol (-fno-gnu-unique)");
    }
    return in.check->broken ? ERROR_CHECK : EBB_OK;
}

/* A leak grows in every round; a heap that settles does not. */
static ebb_status cycle_often(const inquiry *asked, ebb_error *error) {
    int64_t least_growth = INT64_MAX, before = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CYCLES; i++) {
            TRY(cycle(asked, error));
            board_current(asked->board)->taken++;
        }
        malloc_trim(0);
        const int64_t now = (int64_t)anonymous_bytes();
        least_growth = round > 0 && now - before < least_growth ? now - before : least_growth;
        before = now;
    }
    /* A sanitizer keeps freed blocks, and its records of them. */
    if (!EBB_SANITIZED && least_growth > MOST_GROWTH_BYTES) {
        return FAIL(error, ERROR_CHECK,
                    "resident memory grows by %s each time that it is loaded, run and unloaded",
                    bytes_phrase((uint64_t)least_growth / CYCLES).text);
    }
    return EBB_OK;
}

void check_unload(const inquiry *asked) {
    check *current = board_current(asked->board);
    current->at_stake = RULE_UNLOAD;
    ebb_error error = {0};
    if (cycle_often(asked, &error) != EBB_OK) {
        check_break(current, RULE_UNLOAD, "%s", error.message);
    }
}
