#include "tools/ebb/conform/specimen.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* All but tiling, which changes no node. */
static ebb_status disable_rewrites(ebb_settings *settings, ebb_error *error) {
    char *list = NULL;
    size_t size = 0;
    FILE *names = open_memstream(&list, &size);
    for (size_t i = 0; names && ebb_pass_at(i); i++) {
        if (strcmp(ebb_pass_at(i)->name, "tile") != 0) {
            fprintf(names, "%s%s", ftell(names) ? "," : "", ebb_pass_at(i)->name);
        }
    }
    const ebb_status status = names && fclose(names) == 0
                                  ? ebb_settings_set(settings, "passes.disable", list, error)
                                  : OUT_OF_MEMORY(error);
    free(list);
    return status;
}

static ebb_status choose_settings(ebb_settings *settings, const specimen *one, uint64_t limit,
                                  bool concurrent, ebb_error *error) {
    phrase bytes = {0};
    phrase_add(&bytes, "%" PRIu64, limit);
    TRY(limit ? ebb_settings_set(settings, "model.memory_limit", bytes.text, error) : EBB_OK);
    /* A guarded step waits for its stream, which one that is being recorded cannot. */
    TRY(concurrent ? EBB_OK : ebb_settings_set(settings, "runtime.replay", "no", error));
    if (!one->keeps_its_nodes) {
        return EBB_OK;
    }
    return limit ? disable_rewrites(settings, error)
                 : ebb_settings_set(settings, "passes.disable", "all", error);
}

ebb_status specimen_load(const session *in, const specimen *one, uint64_t limit, bool concurrent,
                         ebb_model **out_model, ebb_error *error) {
    ebb_settings *settings = NULL;
    TRY(ebb_settings_create(&settings, error));
    ebb_status status = choose_settings(settings, one, limit, concurrent, error);
    if (status == EBB_OK) {
        const char *path = one->data.model_path;
        status = path ? ebb_model_load(in->runtime, path, settings, out_model, error)
                      : ebb_model_load_bytes(in->runtime, one->bytes->bytes, one->bytes->size,
                                             settings, out_model, error);
    }
    ebb_settings_release(settings);
    return status;
}

ebb_status specimen_run(const specimen *one, ebb_model *model, ebb_error *error) {
    data_set data = one->data;
    data.model = model;
    return data_set_check(NULL, &data, error);
}
