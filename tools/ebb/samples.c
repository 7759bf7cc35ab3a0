#include "tools/ebb/samples.h"

#include "tools/ebb/process.h"

ebb_memory_usage ledger_usage(const ebb_runtime *runtime) {
    ebb_memory_usage usage = {.struct_size = sizeof usage};
    ebb_runtime_memory(runtime, &usage);
    return usage;
}

json_t *describe_purposes(const uint64_t *purpose_bytes) {
    json_t *purposes = json_object();
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        purposes = with_member(purposes, ebb_purpose_name(purpose),
                               json_integer((json_int_t)purpose_bytes[purpose]));
    }
    return purposes;
}

static void keep_higher(reading *highest, const reading *other) {
    if (other->usage.current_bytes >= highest->usage.current_bytes) {
        highest->usage = other->usage;
    }
    if (other->resident_bytes > highest->resident_bytes) {
        highest->resident_bytes = other->resident_bytes;
    }
}

static reading take_reading(sample_series *series) {
    const reading now = {ledger_usage(series->runtime), resident_bytes()};
    keep_higher(&series->highest, &now);
    return now;
}

static void take_sample(sample_series *series) {
    const reading now = take_reading(series);
    series->samples[series->count++] = (sample){
        .tick = series->ticks,
        .seconds = (now_ms() - series->start_ms) / 1e3,
        .now = now,
        .highest = series->highest,
        .mappings = mapping_count(),
    };
    series->highest = (reading){0};
}

static void drop_every_other(sample_series *series) {
    sample *samples = series->samples;
    keep_higher(&series->highest, &samples[series->count - 1].highest);
    series->count /= 2;
    series->stride *= 2;
    for (size_t i = 1; i < series->count; i++) {
        keep_higher(&samples[2 * i].highest, &samples[2 * i - 1].highest);
        samples[i] = samples[2 * i];
    }
}

void samples_start(sample_series *series, const ebb_runtime *runtime) {
    *series = (sample_series){.runtime = runtime, .start_ms = now_ms(), .stride = 1};
    take_sample(series);
}

void samples_watch(sample_series *series) {
    take_reading(series);
}

void samples_tick(sample_series *series) {
    if (++series->ticks % series->stride != 0) {
        samples_watch(series);
        return;
    }
    if (series->count == MOST_SAMPLES) {
        drop_every_other(series);
    }
    take_sample(series);
}

static json_t *describe_reading(const reading *taken) {
    return json_pack("{sI so so}", "ledger_bytes", (json_int_t)taken->usage.current_bytes,
                     "purpose_bytes", describe_purposes(taken->usage.purpose_bytes), "rss_bytes",
                     measured_value(taken->resident_bytes));
}

json_t *samples_finish(sample_series *series, const char *tick_key) {
    if (series->samples[series->count - 1].tick != series->ticks) {
        take_sample(series);
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < series->count; i++) {
        const sample *taken = &series->samples[i];
        json_t *row = describe_reading(&taken->now);
        row = with_member(row, "highest", describe_reading(&taken->highest));
        row = with_member(row, "mappings", measured_value(taken->mappings));
        row = with_member(row, "seconds", json_real(taken->seconds));
        row = with_member(row, tick_key, json_integer((json_int_t)taken->tick));
        rows = with_item(rows, row);
    }
    return rows;
}
