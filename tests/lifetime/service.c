/* A speech service's life, with a vocoder. Prints what the kernel says of the process, as JSON.
 *
 *   service MODEL BACKEND busy|idle|trim   small requests, a large one, then that
 *   service MODEL BACKEND fork             a forked worker serves a request
 *   service MODEL BACKEND swap OTHER       another model is loaded and released */
#include "tests/lifetime/process.h"

#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SMALL_FRAMES = 200, LARGE_FRAMES = 6000 };

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void serve(ebb_model *model, int64_t frames) {
    const int64_t dims[] = {1, 80, frames};
    ebb_error error;
    ebb_tensor *mel = NULL;
    ebb_tensor *audio = NULL;
    check(ebb_tensor_create(EBB_FLOAT32, dims, 3, &mel, &error), &error);
    check(ebb_model_run(model, NULL, &mel, 1, &audio, 1, NULL, &error), &error);
    ebb_tensor_release(mel);
    ebb_tensor_release(audio);
}

static void outlast_a_large_request(ebb_runtime *runtime, ebb_model *model, const char *then) {
    const long before = status_figure("VmRSS:");
    serve(model, LARGE_FRAMES);
    const double end = seconds_on(CLOCK_MONOTONIC) + 2;
    const double cpu = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    const long large = status_figure("VmRSS:");
    uint64_t trimmed = 0;
    if (strcmp(then, "trim") == 0) {
        trimmed = ebb_runtime_trim(runtime, 0);
    } else if (strcmp(then, "idle") == 0) {
        usleep(2000000);
    }
    while (strcmp(then, "busy") == 0 && seconds_on(CLOCK_MONOTONIC) < end) {
        serve(model, SMALL_FRAMES);
    }
    const long after = status_figure("VmRSS:");
    printf("{\"before_kib\": %ld, \"large_kib\": %ld, \"after_kib\": %ld, \"trimmed_kib\": %ld, "
           "\"cpu_ms\": %.3f}\n",
           before, large, after, (long)(trimmed >> 10),
           1000 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu));
}

static void serve_in_a_child(ebb_runtime *runtime, ebb_model *model) {
    const pid_t child = fork();
    if (child == 0) {
        serve(model, SMALL_FRAMES);
        ebb_runtime_trim(runtime, 0);
        ebb_memory_usage usage = {.struct_size = sizeof usage};
        ebb_runtime_memory(runtime, &usage);
        printf(
            "{\"threads\": %ld, \"weights_kib\": %ld, \"shared_kib\": %ld, \"private_kib\": %ld}\n",
            status_figure("Threads:"), (long)(usage.purpose_bytes[EBB_PURPOSE_WEIGHTS] >> 10),
            read_figure("/proc/self/smaps_rollup", "Shared_Dirty:"),
            read_figure("/proc/self/smaps_rollup", "Private_Dirty:"));
        return;
    }
    int status = -1;
    require(waitpid(child, &status, 0) == child && status == 0, "the child failed");
}

static void swap(ebb_runtime *runtime, const char *path) {
    ebb_error error;
    ebb_model *other = NULL;
    const long before = status_figure("VmRSS:");
    check(ebb_model_load(runtime, path, NULL, &other, &error), &error);
    const long loaded = status_figure("VmRSS:");
    void *volatile later = malloc(100000); /* keeps the heap from shrinking by itself */
    ebb_model_release(other);
    printf("{\"before_kib\": %ld, \"loaded_kib\": %ld, \"after_kib\": %ld}\n", before, loaded,
           status_figure("VmRSS:"));
    free(later);
}

int main(int argc, char **argv) {
    require(argc >= 4, "usage: service MODEL BACKEND busy|idle|trim|fork|swap OTHER");
    ebb_error error;
    ebb_runtime *runtime = start_runtime("2");
    ebb_model *model = NULL;
    check(ebb_runtime_load_backend(runtime, argv[2], &error), &error);
    ebb_settings *whole = NULL; /* in tiles, the large request would leave little to give back */
    check(ebb_settings_create(&whole, &error), &error);
    check(ebb_settings_set(whole, "passes.disable", "tile", &error), &error);
    check(ebb_model_load(runtime, argv[1], whole, &model, &error), &error);
    ebb_settings_release(whole);
    require(runs_on(model, argv[2]), "the backend took no node");
    for (int request = 0; request < 3; request++) {
        serve(model, SMALL_FRAMES);
    }
    if (strcmp(argv[3], "fork") == 0) {
        serve_in_a_child(runtime, model);
    } else if (argc > 4) {
        swap(runtime, argv[4]);
    } else {
        outlast_a_large_request(runtime, model, argv[3]);
    }
    unload(runtime, argv[2], model);
    shut_down(runtime);
    return 0;
}
