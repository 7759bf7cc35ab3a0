/* A user's program, built as C and as C++: it loads a backend and runs a model once.
 *
 *   user MODEL SIDE BACKEND THREADS shut-down|leak|lose-runtime|just-exit|try-to-load */
#include "tests/lifetime/client.h"

static void plant_a_leak(void) {
    enum { LEAKED_BYTES = 1234 };
    void *volatile block = malloc(LEAKED_BYTES);
    require(block != NULL, "out of memory");
    block = NULL; /* LeakSanitizer would find the pointer on the stack */
} /* NOLINT(clang-analyzer-unix.Malloc): the leak is the point */

int main(int argc, char **argv) {
    require(argc == 6, "usage: user MODEL SIDE BACKEND THREADS ENDING");
    const char *backend = argv[3];
    const char *ending = argv[5];

    ebb_runtime *runtime = start_runtime(argv[4]);
    if (strcmp(ending, "try-to-load") == 0) {
        require(ebb_runtime_load_backend(runtime, backend, NULL) == EBB_ERROR_UNAVAILABLE,
                "the backend was meant to be unavailable");
        shut_down(runtime);
        return 0;
    }
    ebb_model *model = load_and_run(runtime, backend, argv[1], strtol(argv[2], NULL, 10));
    if (strcmp(ending, "just-exit") == 0) {
        return 0;
    }
    if (strcmp(ending, "lose-runtime") == 0) {
        ebb_model_release(model);
        return 0;
    }
    if (strcmp(ending, "leak") == 0) {
        plant_a_leak();
    }
    unload(runtime, backend, model);
    shut_down(runtime);
    return 0;
}
