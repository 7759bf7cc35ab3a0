/* The memory contract on the card, by the driver's own figures, over the double or a real driver.
 *
 *   test_cuda_contract VOCODER    any model that takes 1 x 80 x frames */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/cuda/application.h"

#define MIB ((uint64_t)1 << 20)
#define SLACK (4 * MIB) /* two of the driver's pages */

enum { SKIPPED = 77, SHORT_FRAMES = 200, LONG_FRAMES = 6000, CLIENTS = 8, SHAPES = 5 };

typedef struct service {
    application *host;
    const char *path;
    const char *allocator;
    ebb_runtime *runtime;
    ebb_model *model;
} service;

static void open_service(service *self, const char *pairs) {
    char all[512];
    snprintf(all, sizeof all, "runtime.backends=cuda;cuda.allocator=%s;%s", self->allocator, pairs);
    self->runtime = make_runtime(all, NULL);
    self->model = load_model(self->runtime, self->path);
    assert_true(count_nodes(self->model, NULL, "cuda") > 0);
    assert_int_equal(count_nodes(self->model, NULL, "ref"), 0);
}

static void open_under_limit(service *self, uint64_t bytes) {
    char pairs[64];
    snprintf(pairs, sizeof pairs, "cuda.memory_limit=%llu", (unsigned long long)bytes);
    open_service(self, pairs);
}

static ebb_tensor *make_request(int64_t frames) {
    return make_floats((int64_t[]){1, 80, frames}, 3, 1);
}

static void serve(const service *self, int64_t frames) {
    ebb_tensor *input = make_request(frames);
    ebb_tensor_release(run_model(self->model, input));
    ebb_tensor_release(input);
}

/* With less workspace cuDNN may choose another engine, which rounds in its own way. */
static bool sound_alike(const ebb_tensor *actual, const ebb_tensor *expected) {
    const float *a = ebb_tensor_data(actual);
    const float *b = ebb_tensor_data(expected);
    bool alike = ebb_tensor_bytes(actual) == ebb_tensor_bytes(expected);
    for (size_t i = 0; alike && i < ebb_tensor_bytes(actual) / sizeof *a; i++) {
        alike = fabsf(a[i] - b[i]) < 1e-3F;
    }
    return alike;
}

static double in_mib(uint64_t bytes) {
    return (double)bytes / MIB;
}

/* ---- Plans and limits ---- */

static void keep_the_cards_plan(void *user, const ebb_planned_device_info *device) {
    if (strcmp(device->name, "cuda") == 0) {
        *(ebb_planned_device_info *)user = *device;
    }
}

static ebb_planned_device_info plan_for(service *self, int64_t frames) {
    ebb_error error;
    ebb_planned_device_info card = {0};
    ebb_plan_report report = {sizeof report, .on_device = keep_the_cards_plan, .user = &card};
    ebb_tensor *input = make_request(frames);
    open_service(self, "");
    assert_ok(ebb_model_plan(self->model, NULL, &input, 1, &report, &error));
    finish(self->runtime, self->model);
    ebb_tensor_release(input);
    return card;
}

static void the_planned_peak_is_the_ledgers(void **state) {
    service *self = *state;
    const uint64_t planned = plan_for(self, 1000).peak_bytes;
    open_service(self, "");
    serve(self, 1000);
    assert_int_equal(card_usage(self->runtime).peak_bytes, planned);
    finish(self->runtime, self->model);
}

static void the_least_limit_is_enough_and_a_byte_less_is_refused(void **state) {
    service *self = *state;
    const uint64_t least = plan_for(self, 6000).least_limit_bytes;
    open_under_limit(self, least);
    serve(self, 6000);
    assert_in_range(card_usage(self->runtime).peak_bytes, 1, least);
    finish(self->runtime, self->model);

    ebb_error error;
    ebb_tensor *input = make_request(6000);
    ebb_tensor *output = NULL;
    open_under_limit(self, least - 1);
    assert_refused(ebb_model_run(self->model, NULL, &input, 1, &output, 1, NULL, &error),
                   EBB_ERROR_MEMORY, "iB on cuda");
    assert_int_equal(error.needed_bytes, least);
    assert_int_equal(card_usage(self->runtime).purpose_bytes[EBB_PURPOSE_ACTIVATIONS], 0);
    serve(self, SHORT_FRAMES);
    finish(self->runtime, self->model);
    ebb_tensor_release(input);
}

/* ---- Giving it back ---- */

static time_t seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* The driver keeps the code of each kernel that has run, so the long shape has been seen before. */
static void outlast_a_long_request(service *self, bool is_busy) {
    open_service(self, "");
    serve(self, LONG_FRAMES);
    ebb_runtime_trim(self->runtime, 0);
    for (int run = 0; run < 5; run++) {
        serve(self, SHORT_FRAMES);
    }
    const uint64_t before = card_used_bytes(self->host);
    serve(self, LONG_FRAMES);
    const uint64_t high = card_used_bytes(self->host);
    assert_true(high > before + 2 * SLACK);
    const time_t give_up = seconds_now() + 30;
    while (card_used_bytes(self->host) > before + SLACK && seconds_now() < give_up) {
        if (is_busy) {
            serve(self, SHORT_FRAMES);
        } else {
            usleep(10000);
        }
    }
    const uint64_t after = card_used_bytes(self->host);
    print_message("card: %.1f MiB before, %.1f straight after, %.1f later\n", in_mib(before),
                  in_mib(high), in_mib(after));
    assert_in_range(after, 0, before + SLACK);
    finish(self->runtime, self->model);
}

static void memory_returns_by_itself_while_busy(void **state) {
    outlast_a_long_request(*state, true);
}

static void memory_returns_by_itself_while_idle(void **state) {
    outlast_a_long_request(*state, false);
}

static void unloading_leaves_only_the_drivers_own_memory(void **state) {
    service *self = *state;
    ebb_error error;
    ebb_runtime *runtime = self->runtime = make_runtime("runtime.backends=ref", NULL);
    uint64_t first = 0;
    for (int cycle = 0; cycle < 4; cycle++) {
        assert_ok(ebb_runtime_load_backend(runtime, "cuda", &error));
        self->model = load_model(runtime, self->path);
        serve(self, LONG_FRAMES / 2);
        const uint64_t loaded = card_used_bytes(self->host);
        const uint64_t own = card_usage(runtime).current_bytes;
        assert_true(own > SLACK && is_mapped(BACKEND_FILE("cuda")));
        ebb_model_release(self->model);
        assert_ok(ebb_runtime_unload_backend(runtime, "cuda", &error));
        const uint64_t left = card_used_bytes(self->host);
        print_message("card: %.1f MiB loaded, %.1f unloaded\n", in_mib(loaded), in_mib(left));
        assert_false(is_mapped(BACKEND_FILE("cuda")));
        first = cycle ? first : left;
        assert_in_range(left, 0, loaded - own + SLACK);
        assert_in_range(left, 0, first + SLACK);
    }
    finish(runtime, NULL);
}

/* ---- Threads ---- */

typedef struct crowd {
    const service *service;
    ebb_tensor *inputs[SHAPES];
    ebb_tensor *expected[SHAPES];
    _Atomic int arrivals;
    _Atomic int departures;
    _Atomic int wrong;
} crowd;

/* Each shape comes often enough in a row to be recorded. */
static void *be_a_client(void *argument) {
    crowd *self = argument;
    const int own = self->arrivals++;
    for (int run = 0; run < 18; run++) {
        const int shape = (own + run / 6) % SHAPES;
        ebb_tensor *output = NULL;
        self->wrong += ebb_model_run(self->service->model, NULL, &self->inputs[shape], 1, &output,
                                     1, NULL, NULL) != EBB_OK ||
                       !sound_alike(output, self->expected[shape]);
        ebb_tensor_release(output);
    }
    self->departures++;
    return NULL;
}

/* Trims while the clients run. Returns the most that the card had in use beyond `untracked`. */
static int64_t trim_under_clients(crowd *self, uint32_t flags) {
    const service *served = self->service;
    pthread_t clients[CLIENTS];
    self->departures = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_int_equal(pthread_create(&clients[i], NULL, be_a_client, self), 0);
    }
    uint64_t used = 0;
    uint64_t untracked = 0;
    for (uint32_t round = 1; self->departures < CLIENTS; round++) {
        const uint64_t now_used = card_used_bytes(served->host);
        const uint64_t now_untracked = card_usage(served->runtime).untracked_bytes;
        used = now_used > used ? now_used : used;
        untracked = now_untracked > untracked ? now_untracked : untracked;
        if (round % 8 == 0) {
            ebb_runtime_trim(served->runtime, round % 256 ? 0 : flags);
        }
        usleep(250);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        pthread_join(clients[i], NULL);
    }
    const uint64_t at_last = card_usage(served->runtime).untracked_bytes;
    untracked = at_last > untracked ? at_last : untracked;
    print_message("card: at most %.1f MiB, and %.1f untracked\n", in_mib(used), in_mib(untracked));
    return (int64_t)used - (int64_t)untracked;
}

static void eight_threads_stay_under_the_limit_and_trim_gives_it_all_back(void **state) {
    service *self = *state;
    const int64_t frames[SHAPES] = {1, 7, 40, 111, SHORT_FRAMES};
    const uint64_t limit = 2 * plan_for(self, SHORT_FRAMES).least_limit_bytes;
    open_under_limit(self, limit);
    crowd clients = {.service = self};
    for (size_t i = 0; i < SHAPES; i++) {
        clients.inputs[i] = make_request(frames[i]);
        clients.expected[i] = run_model(self->model, clients.inputs[i]);
    }
    trim_under_clients(&clients, EBB_TRIM_CACHES); /* the driver loads all the code that it needs */
    ebb_runtime_trim(self->runtime, EBB_TRIM_CACHES);
    const uint64_t before = card_used_bytes(self->host);
    assert_true(trim_under_clients(&clients, 0) <= (int64_t)(limit + SLACK));
    ebb_runtime_trim(self->runtime, EBB_TRIM_CACHES);
    const uint64_t after = card_used_bytes(self->host);
    const ebb_memory_usage usage = card_usage(self->runtime);
    print_message("card: a limit of %.1f MiB; %.1f after trim\n", in_mib(limit), in_mib(after));
    assert_int_equal(clients.wrong, 0);
    assert_in_range(usage.peak_bytes, 1, limit);
    assert_int_equal(usage.current_bytes, usage.purpose_bytes[EBB_PURPOSE_WEIGHTS]);
    assert_in_range(after, 0, before + SLACK);
    assert_in_range(usage.current_bytes + usage.untracked_bytes, after - SLACK, after + SLACK);
    for (size_t i = 0; i < SHAPES; i++) {
        ebb_tensor_release(clients.inputs[i]);
        ebb_tensor_release(clients.expected[i]);
    }
    finish(self->runtime, self->model);
}

/* ---- Beside the application ---- */

static void tensors_stay_on_the_card_in_the_applications_memory(void **state) {
    service *self = *state;
    const application *host = self->host;
    ebb_tensor *input = make_request(9);
    ebb_tensor *expected = run_on_reference(self->path, input);
    const int64_t *dims = ebb_tensor_dims(expected);
    CUdeviceptr address = 0;
    CUcontext current = NULL;
    assert_int_equal(host->cuCtxPushCurrent(host->context), CUDA_SUCCESS);
    assert_int_equal(host->cuMemAlloc(&address, ebb_tensor_bytes(expected)), CUDA_SUCCESS);

    /* The second runtime finds what the first left there. */
    for (int life = 0; life < 2; life++) {
        ebb_error error;
        ebb_tensor *mel = NULL;
        ebb_tensor *sound = NULL;
        ebb_tensor *heard = make_floats(dims, 3, 0);
        open_service(self, "model.device_inputs=all;model.device_outputs=all");
        assert_int_equal(count_nodes(self->model, "ebb.Transfer", NULL), 0);
        assert_ok(ebb_tensor_create_on(self->runtime, "cuda", EBB_FLOAT32, ebb_tensor_dims(input),
                                       3, &mel, &error));
        assert_ok(ebb_tensor_wrap_on(self->runtime, "cuda", EBB_FLOAT32, dims, 3,
                                     (void *)address, // NOLINT(performance-no-int-to-ptr)
                                     &sound, &error));
        assert_ok(ebb_tensor_copy(mel, input, &error));
        for (int run = 0; run < 5 && life == 0; run++) {
            assert_ok(ebb_model_run(self->model, NULL, &mel, 1, &sound, 1, NULL, &error));
        }
        assert_ok(ebb_tensor_copy(heard, sound, &error));
        assert_true(sound_alike(heard, expected));
        ebb_tensor_release(heard);
        ebb_tensor_release(sound);
        ebb_tensor_release(mel);
        finish(self->runtime, self->model);
    }
    assert_int_equal(host->cuMemFree(address), CUDA_SUCCESS);
    assert_int_equal(host->cuCtxPopCurrent(&current), CUDA_SUCCESS);
    assert_ptr_equal(current, host->context);
    assert_int_equal(host->cuCtxGetCurrent(&current), CUDA_SUCCESS);
    assert_null(current);
    ebb_tensor_release(expected);
    ebb_tensor_release(input);
}

static void *run_trim_and_run(void *argument) {
    const service *self = argument;
    ebb_tensor *input = make_request(SHORT_FRAMES);
    bool succeeded = true;
    for (int run = 0; run < 10; run++) {
        ebb_tensor *output = NULL;
        succeeded &= ebb_model_run(self->model, NULL, &input, 1, &output, 1, NULL, NULL) == EBB_OK;
        ebb_tensor_release(output);
        if (run == 4) {
            ebb_runtime_trim(self->runtime, 0);
        }
    }
    ebb_tensor_release(input);
    return succeeded ? argument : NULL;
}

/* Any call that synchronised the context would ruin it. */
static void a_graph_that_the_application_is_capturing_survives(void **state) {
    service *self = *state;
    const application *host = self->host;
    open_service(self, "");
    serve(self, SHORT_FRAMES);
    CUstream stream = NULL;
    CUgraph graph = NULL;
    CUcontext popped = NULL;
    pthread_t other;
    void *result = NULL;
    assert_int_equal(host->cuCtxPushCurrent(host->context), CUDA_SUCCESS);
    assert_int_equal(host->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    assert_int_equal(host->cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL),
                     CUDA_SUCCESS);
    assert_int_equal(pthread_create(&other, NULL, run_trim_and_run, self), 0);
    pthread_join(other, &result);
    assert_int_equal(host->cuStreamEndCapture(stream, &graph), CUDA_SUCCESS);
    assert_non_null(result);
    host->cuGraphDestroy(graph);
    host->cuStreamDestroy(stream);
    host->cuCtxPopCurrent(&popped);
    finish(self->runtime, self->model);
}

int main(int argc, char **argv) {
    application host;
    if (argc != 2) {
        fputs("usage: test_cuda_contract VOCODER\n", stderr);
        return 2;
    }
    if (!application_start(&host)) {
        puts("There is no NVIDIA driver with a card.");
        return SKIPPED;
    }
    service paged = {&host, argv[1], .allocator = "virtual"};
    service plain = {&host, argv[1], .allocator = "plain"};
#define ON_BOTH(test)                                                                              \
    cmocka_unit_test_prestate(test, &paged), {                                                     \
#test ", plain", test, .initial_state = &plain                                             \
    }
    const struct CMUnitTest tests[] = {
        ON_BOTH(the_planned_peak_is_the_ledgers),
        ON_BOTH(the_least_limit_is_enough_and_a_byte_less_is_refused),
        ON_BOTH(memory_returns_by_itself_while_busy),
        cmocka_unit_test_prestate(memory_returns_by_itself_while_idle, &paged),
        cmocka_unit_test_prestate(unloading_leaves_only_the_drivers_own_memory, &paged),
        ON_BOTH(eight_threads_stay_under_the_limit_and_trim_gives_it_all_back),
        ON_BOTH(tensors_stay_on_the_card_in_the_applications_memory),
        cmocka_unit_test_prestate(a_graph_that_the_application_is_capturing_survives, &paged),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    application_end(&host);
    return failed;
}
