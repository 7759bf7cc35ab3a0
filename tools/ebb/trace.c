#include "tools/ebb/trace.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/ebb/files.h"
#include "tools/ebb/process.h"
#include "tools/ebb/samples.h"

/* Slices stop at the first. Counters go on to the end, ever more sparsely. */
enum { MOST_SLICES = 100000, COUNTS_PER_INTERVAL = 1000 };
#define FIRST_INTERVAL_MS 0.1

struct trace {
    pthread_mutex_t lock; /* guards the file, and all that changes */
    FILE *file;
    const char *path;
    const ebb_runtime *runtime;
    const ebb_model *model;
    double start_ms, next_count_ms, interval_ms;
    uint64_t slices, counts;
    bool lost_event;
};

static void write_event(trace *self, json_t *event, const char *phase, double ms) {
    event = with_member(event, "ph", json_string(phase));
    event = with_member(event, "ts", json_real((ms - self->start_ms) * 1e3));
    event = with_member(event, "pid", json_integer(1));
    if (event) {
        fputs(",\n", self->file);
        json_dumpf(event, self->file, JSON_COMPACT | JSON_REAL_PRECISION(14));
    }
    self->lost_event |= !event;
    json_decref(event);
}

static void write_counters(trace *self, double ms) {
    const ebb_memory_usage usage = ledger_usage(self->runtime);
    json_t *purposes = describe_purposes(usage.purpose_bytes);
    write_event(self, json_pack("{ss so}", "name", "ledger", "args", purposes), "C", ms);
    write_event(
        self,
        json_pack("{ss s{sI}}", "name", "resident", "args", "bytes", (json_int_t)resident_bytes()),
        "C", ms);
    if (++self->counts % COUNTS_PER_INTERVAL == 0) {
        self->interval_ms *= 2;
    }
    self->next_count_ms = ms + self->interval_ms;
}

ebb_status trace_open(const char *path, const ebb_runtime *runtime, const ebb_model *model,
                      trace **out_trace, ebb_error *error) {
    trace *self = malloc(sizeof *self);
    if (!self) {
        return OUT_OF_MEMORY(error);
    }
    *self = (trace){.path = path,
                    .runtime = runtime,
                    .model = model,
                    .start_ms = now_ms(),
                    .interval_ms = FIRST_INTERVAL_MS};
    const ebb_status status = file_create(path, &self->file, error);
    if (status != EBB_OK) {
        free(self);
        return status;
    }
    pthread_mutex_init(&self->lock, NULL);
    fputs("{\"traceEvents\":[\n"
          "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":1,\"args\":{\"name\":\"ebb\"}}",
          self->file);
    write_counters(self, self->start_ms);
    *out_trace = self;
    return EBB_OK;
}

ebb_status trace_close(trace *self, ebb_error *error) {
    if (!self) {
        return EBB_OK;
    }
    write_counters(self, now_ms());
    fputs("\n]}\n", self->file);
    if (self->slices > MOST_SLICES) {
        print_message("note", "the trace has the first %d steps and runs, and memory to the end",
                      MOST_SLICES);
    }
    const bool lost_event = self->lost_event;
    const ebb_status status = file_close(self->file, self->path, error);
    pthread_mutex_destroy(&self->lock);
    free(self);
    return status == EBB_OK && lost_event ? OUT_OF_MEMORY(error) : status;
}

typedef struct slice {
    const char *name, *category;
    const char *detail_key, *detail;
    size_t client;
    double start_ms, end_ms;
} slice;

/* A name from a model may be of any length. */
static json_t *short_text_value(const char *text) {
    phrase words = {0};
    phrase_add(&words, "%s", text);
    return text_value(words.text);
}

static void record(trace *self, slice done) {
    pthread_mutex_lock(&self->lock);
    if (self->slices++ < MOST_SLICES) {
        write_event(self,
                    json_pack("{so so sI sf s{so}}", "name", short_text_value(done.name), "cat",
                              text_value(done.category), "tid", (json_int_t)done.client + 1, "dur",
                              (done.end_ms - done.start_ms) * 1e3, "args", done.detail_key,
                              short_text_value(done.detail)),
                    "X", done.start_ms);
    }
    if (done.end_ms >= self->next_count_ms) {
        write_counters(self, done.end_ms);
    }
    pthread_mutex_unlock(&self->lock);
}

void trace_step(trace *self, size_t client, size_t node, uint64_t nanoseconds) {
    if (self) {
        const double end_ms = now_ms();
        const ebb_node_info *info = ebb_model_node_at(self->model, node);
        record(self, (slice){info->op, info->backend ? info->backend : "core", "node", info->name,
                             client, end_ms - (double)nanoseconds / 1e6, end_ms});
    }
}

void trace_run(trace *self, size_t client, const char *shapes, double start_ms) {
    if (self) {
        record(self, (slice){"run", "run", "inputs", shapes, client, start_ms, now_ms()});
    }
}
