/* ebb soak. Clients take requests from one sequence, while the main thread watches memory, shows
 * progress and waits for signals. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tools/ebb/command.h"
#include "tools/ebb/describe.h"
#include "tools/ebb/forecast.h"
#include "tools/ebb/inputs.h"
#include "tools/ebb/pages.h"
#include "tools/ebb/process.h"
#include "tools/ebb/samples.h"
#include "tools/ebb/settings.h"
#include "tools/ebb/tally.h"

enum {
    DEFAULT_RUNS = 100,
    MOST_CLIENTS = 256,
    WATCH_NANOSECONDS = 10000000,
    WATCHES_PER_PROGRESS = 20
};
enum { CLIENT_DONE = SIGUSR1 };
enum { RUNS, CLIENTS };

static const flag flags[] = {
    [RUNS] = {"--runs", "N", "requests in all (default 100); sizes may be ranges: 96..640/32",
              .least = 1, .most = INT64_MAX},
    [CLIENTS] = {"--clients", "N", "threads that send them at once (default 1)", .least = 1,
                 .most = MOST_CLIENTS},
};

static const flag_group traffic_flags = {"Traffic", flags, COUNT_OF(flags)};

typedef struct soak soak;

typedef struct client {
    soak *shared;
    size_t index;
    pthread_t thread;
    ebb_tensor **tensors; /* the inputs, then the outputs */
} client;

struct soak {
    job *work;
    uint64_t wanted;
    pthread_t supervisor;
    atomic_uint_fast64_t next_request;
    atomic_size_t clients_done;
    atomic_bool stopping;
    size_t client_count;
    client clients[MOST_CLIENTS];

    pthread_mutex_t lock;     /* guards the rest */
    double total_ms, most_ms; /* of the runs that succeeded */
    sample_series memory;     /* its ticks are the runs */
    failure_tally failures;
};

static bool is_stopping(void *user) {
    return ((client *)user)->shared->stopping;
}

static void on_step(void *user, size_t node, uint64_t nanoseconds) {
    const client *self = user;
    trace_step(self->shared->work->trace, self->index, node, nanoseconds);
}

static ebb_status send_request(client *self, uint64_t request, double *out_ms, ebb_error *error) {
    const job *work = self->shared->work;
    const ebb_run_options options = {sizeof options, .on_step = work->trace ? on_step : NULL,
                                     .user = self, .should_stop = is_stopping};
    TRY(workload_draw(&work->load, request, FILL_QUICKLY, self->tensors, error));
    const double start = now_ms();
    const ebb_status status =
        ebb_model_run(work->model, NULL, self->tensors, work->input_count,
                      self->tensors + work->input_count, work->output_count, &options, error);
    *out_ms = now_ms() - start;
    if (work->trace) {
        trace_run(work->trace, self->index, workload_phrase(&work->load, request).text, start);
    }
    return status;
}

static void *serve(void *argument) {
    client *self = argument;
    soak *shared = self->shared;
    for (uint64_t request = 0;
         !shared->stopping && (request = shared->next_request++) < shared->wanted;) {
        ebb_error error = {0};
        double ms = 0;
        const ebb_status status = send_request(self, request, &ms, &error);
        tensors_release(self->tensors, shared->work->input_count + shared->work->output_count);
        if (status == EBB_ERROR_CANCELLED && shared->stopping) {
            break;
        }
        pthread_mutex_lock(&shared->lock);
        if (status == EBB_OK) {
            shared->total_ms += ms;
            shared->most_ms = ms > shared->most_ms ? ms : shared->most_ms;
        } else {
            tally_add(&shared->failures, status, &error, request);
        }
        samples_tick(&shared->memory);
        pthread_mutex_unlock(&shared->lock);
    }
    shared->clients_done++;
    pthread_kill(shared->supervisor, CLIENT_DONE);
    return NULL;
}

static ebb_status start_client(soak *self, ebb_error *error) {
    const job *work = self->work;
    client *added = &self->clients[self->client_count];
    *added = (client){.shared = self, .index = self->client_count};
    added->tensors = calloc(work->input_count + work->output_count + 1, sizeof *added->tensors);
    if (!added->tensors) {
        return OUT_OF_MEMORY(error);
    }
    errno = pthread_create(&added->thread, NULL, serve, added);
    if (errno != 0) {
        error_set(error, "cannot start client %zu: %s", added->index + 1, errno_phrase().text);
        free(added->tensors);
        return EBB_ERROR_MEMORY;
    }
    self->client_count++;
    return EBB_OK;
}

/* A line that wrapped could not be overwritten. */
static void show_line(const char *text) {
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, "\r%.*s\033[K", size.ws_col ? size.ws_col - 1 : 79, text);
}

static void show_progress(soak *self) {
    phrase line = {0};
    pthread_mutex_lock(&self->lock);
    phrase_add(&line, "%" PRIu64 "/%" PRIu64 " runs, %" PRIu64 " failed, %.0f s",
               self->memory.ticks, self->wanted, self->failures.total,
               (now_ms() - self->memory.start_ms) / 1e3);
    pthread_mutex_unlock(&self->lock);
    phrase_add(&line, "; ledger %s, resident %s",
               bytes_phrase(ledger_usage(self->work->runtime).current_bytes).text,
               bytes_phrase(resident_bytes()).text);
    show_line(line.text);
}

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static sigset_t awaited_signals(void) {
    sigset_t signals = stop_signals();
    sigaddset(&signals, CLIENT_DONE);
    return signals;
}

static void supervise(soak *self) {
    const bool on_terminal = isatty(STDERR_FILENO);
    const sigset_t awaited = awaited_signals();
    for (uint64_t watch = 0; !self->stopping && self->clients_done < self->client_count; watch++) {
        if (on_terminal && watch % WATCHES_PER_PROGRESS == 0) {
            show_progress(self);
        }
        pthread_mutex_lock(&self->lock);
        samples_watch(&self->memory);
        pthread_mutex_unlock(&self->lock);
        const int received =
            sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = WATCH_NANOSECONDS});
        self->stopping = received > 0 && received != CLIENT_DONE;
    }
    if (on_terminal) {
        show_line("");
    }
    /* A second Ctrl-C ends the process, even in a kernel that never returns. */
    const sigset_t stop = stop_signals();
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
}

static ebb_status run_clients(soak *self, ebb_error *error) {
    const size_t count = (size_t)flag_number(self->work->line, &flags[CLIENTS], 1);
    ebb_status status = EBB_OK;
    while (status == EBB_OK && self->client_count < count) {
        status = start_client(self, error);
    }
    self->stopping = status != EBB_OK;
    supervise(self);
    for (size_t i = 0; i < self->client_count; i++) {
        pthread_join(self->clients[i].thread, NULL);
        free(self->clients[i].tensors);
    }
    return status;
}

static json_t *describe_runs(const soak *self) {
    const uint64_t runs = self->memory.ticks;
    const uint64_t succeeded = runs - self->failures.total;
    const uint64_t all_shapes = self->work->load.shape_count;
    const uint64_t shapes = runs < all_shapes ? runs : all_shapes;
    json_t *mean_ms = succeeded ? json_real(self->total_ms / (double)succeeded) : json_null();
    json_t *most_ms = succeeded ? json_real(self->most_ms) : json_null();
    return json_pack("{sI sI sb sI sI sf so so so}", "runs", (json_int_t)runs, "failed",
                     (json_int_t)self->failures.total, "interrupted", runs != self->wanted,
                     "clients", (json_int_t)self->client_count, "shapes", (json_int_t)shapes,
                     "seconds", (now_ms() - self->memory.start_ms) / 1e3, "mean_ms", mean_ms,
                     "max_ms", most_ms, "failures",
                     describe_tally(&self->failures, &self->work->load));
}

static json_t *describe_memory(sample_series *memory) {
    json_t *samples = samples_finish(memory, "run");
    const sample *loaded = &memory->samples[0];
    const sample *end = &memory->samples[memory->count - 1];
    return json_pack("{so so so so so}", "rss_loaded_bytes",
                     measured_value(loaded->now.resident_bytes), "rss_end_bytes",
                     measured_value(end->now.resident_bytes), "mappings_loaded",
                     measured_value(loaded->mappings), "mappings_end",
                     measured_value(end->mappings), "samples", samples);
}

static ebb_status report_results(soak *self, ebb_error *error) {
    job *work = self->work;
    const uint64_t runs = self->memory.ticks;
    const uint64_t failed = self->failures.total;
    TRY(job_report_peaks(work, error)); /* before making the report adds to them */
    TRY(report_add(work->report, describe_runs(self), error));
    TRY(report_add(work->report, describe_memory(&self->memory), error));
    forecast_add_for_page(work);
    work->has_results = true;
    if (failed > 0) {
        return FAIL(error, self->failures.first_status, "%" PRIu64 " of %" PRIu64 " runs failed",
                    failed, runs);
    }
    return runs == self->wanted
               ? EBB_OK
               : FAIL(error, EBB_ERROR_CANCELLED, "interrupted after %" PRIu64 " runs", runs);
}

static ebb_status execute(job *work, ebb_error *error) {
    /* Every thread inherits this, so the signals wait for the supervisor to collect them. */
    const sigset_t awaited = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    TRY(job_read_inputs(work, error));

    soak *self = calloc(1, sizeof *self);
    if (!self) {
        return OUT_OF_MEMORY(error);
    }
    self->work = work;
    self->wanted = (uint64_t)flag_number(work->line, &flags[RUNS], DEFAULT_RUNS);
    self->supervisor = pthread_self();
    pthread_mutex_init(&self->lock, NULL);
    samples_start(&self->memory, work->runtime);
    ebb_status status = run_clients(self, error);
    if (status == EBB_OK) {
        status = report_results(self, error);
    }
    pthread_mutex_destroy(&self->lock);
    free(self);
    return status;
}

static void print(const job *work) {
    const json_t *report = work->report;
    print_placement(report);
    print_line("runs           %.0f in %.1f s, %.0f failed%s", number_at(report, "runs"),
               number_at(report, "seconds"), number_at(report, "failed"),
               json_is_true(json_object_get(report, "interrupted")) ? ", then interrupted" : "");
    print_line("shapes         %.0f distinct", number_at(report, "shapes"));
    if (number_at(report, "runs") > number_at(report, "failed")) {
        print_line("time of a run  %.3f ms on average, %.3f at most, %.0f at a time",
                   number_at(report, "mean_ms"), number_at(report, "max_ms"),
                   number_at(report, "clients"));
    }
    print_line("resident       %s once loaded, %s at the end",
               bytes_at(report, "rss_loaded_bytes").text, bytes_at(report, "rss_end_bytes").text);
    print_line("mappings       %.0f once loaded, %.0f at the end",
               number_at(report, "mappings_loaded"), number_at(report, "mappings_end"));
    print_memory(report);
    const json_t *failures = json_object_get(report, "failures");
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *kind = json_array_get(failures, i);
        const char *inputs = text_at(kind, "inputs");
        print_blank_line();
        print_line("%.0f failed%s%s:", number_at(kind, "count"), *inputs ? ", such as " : "",
                   inputs);
        print_line("  %s", text_at(kind, "message"));
    }
}

const command soak_command = {
    .name = "soak",
    .operand = "MODEL",
    .summary = "Send many requests of varied shapes, and watch memory",
    .groups = {&input_flags, &traffic_flags, &page_and_trace_flags, &settings_flags},
    .execute = execute,
    .print = print,
    .draw = draw_soak_page,
};
