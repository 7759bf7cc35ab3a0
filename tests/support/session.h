/* Short forms of the public API, which fail the test if the call fails. */
#ifndef EBB_TESTS_SUPPORT_SESSION_H
#define EBB_TESTS_SUPPORT_SESSION_H

#include "ebb/ebb.h"
#include "tests/support/check.h"

/* A runtime's warnings, one after another. */
typedef struct warnings {
    char text[4096];
} warnings;

/* `pairs` is like "runtime.threads=2;runtime.backends=ref". `log` may be NULL. */
ebb_settings *make_settings(const char *pairs, warnings *log);
EBB_MUST_CHECK ebb_status try_runtime(const char *pairs, warnings *log, ebb_runtime **out_runtime,
                                      ebb_error *error);
ebb_runtime *make_runtime(const char *pairs, warnings *log);
ebb_model *load_model(ebb_runtime *runtime, const char *path);
/* Releases both, and checks that nothing is left. */
void finish(ebb_runtime *runtime, ebb_model *model);

/* Floats from -1 to 1 that depend only on the seed. */
ebb_tensor *make_floats(const int64_t *dims, size_t rank, uint32_t seed);
ebb_tensor *copy_floats(const int64_t *dims, size_t rank, const float *values);
/* Runs a model with one input, and returns its first output. */
ebb_tensor *run_model(ebb_model *model, ebb_tensor *input);
/* The same on a runtime of its own that has only the reference backend. */
ebb_tensor *run_on_reference(const char *path, ebb_tensor *input);

bool are_identical(const ebb_tensor *left, const ebb_tensor *right);
/* Equal shapes, and floats that differ by rounding alone. */
bool are_close(const ebb_tensor *left, const ebb_tensor *right);
void assert_floats(const ebb_tensor *tensor, const float *values, size_t count);

size_t count_nodes(const ebb_model *model, const char *op, const char *backend); /* NULL: any */
uint64_t current_bytes(const ebb_runtime *runtime);
size_t count_workers(void);
bool is_mapped(const char *path);
/* Skips the test if that backend was not built. */
void need_backend_file(const char *path);

#endif
