/* The steps of a program that embeds Ebb, in the language that C and C++ share. */
#ifndef EBB_TESTS_LIFETIME_CLIENT_H
#define EBB_TESTS_LIFETIME_CLIENT_H

#include "ebb/ebb.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Ends the program without exit handlers, so that a leak report does not bury the reason. */
static inline void require(bool holds, const char *complaint) {
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        _Exit(EXIT_FAILURE);
    }
}

static inline void check(ebb_status status, const ebb_error *error) {
    require(status == EBB_OK, error->message);
}

/* A runtime that has loaded ref and nothing else. */
static inline ebb_runtime *start_runtime(const char *threads) {
    ebb_error error;
    ebb_settings *settings = NULL;
    ebb_runtime *runtime = NULL;
    check(ebb_settings_create(&settings, &error), &error);
    check(ebb_settings_set(settings, "runtime.backends", "ref", &error), &error);
    check(ebb_settings_set(settings, "runtime.threads", threads, &error), &error);
    check(ebb_runtime_create(settings, &runtime, &error), &error);
    ebb_settings_release(settings);
    return runtime;
}

static inline void shut_down(ebb_runtime *runtime) {
    require(ebb_runtime_release(runtime) == 0, "bytes are left in the ledger");
}

static inline bool runs_on(const ebb_model *model, const char *backend) {
    const ebb_node_info *node = NULL;
    for (size_t i = 0; (node = ebb_model_node_at(model, i)); i++) {
        if (node->backend && strcmp(node->backend, backend) == 0) {
            return true;
        }
    }
    return false;
}

/* Loads `backend`, then an image classifier, and runs that on a square image. */
static inline ebb_model *load_and_run(ebb_runtime *runtime, const char *backend, const char *path,
                                      int64_t side) {
    const int64_t dims[] = {1, 3, side, side};
    ebb_error error;
    ebb_model *model = NULL;
    ebb_tensor *image = NULL;
    ebb_tensor *scores = NULL;
    check(ebb_runtime_load_backend(runtime, backend, &error), &error);
    check(ebb_model_load(runtime, path, NULL, &model, &error), &error);
    require(runs_on(model, backend), "the backend took no node");
    check(ebb_tensor_create(EBB_FLOAT32, dims, 4, &image, &error), &error);
    check(ebb_model_run(model, NULL, &image, 1, &scores, 1, NULL, &error), &error);
    ebb_tensor_release(image);
    ebb_tensor_release(scores);
    return model;
}

/* Releases the model, then its backend, unless that is ref, which always stays. */
static inline void unload(ebb_runtime *runtime, const char *backend, ebb_model *model) {
    ebb_error error;
    ebb_model_release(model);
    if (strcmp(backend, "ref") != 0) {
        check(ebb_runtime_unload_backend(runtime, backend, &error), &error);
    }
}

#endif
