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

static void take_sample(sample_series *series) {
    series->samples[series->count++] = (sample){
        .tick = series->ticks,
        .seconds = (now_ms() - series->start_ms) / 1e3,
        .usage = ledger_usage(series->runtime),
        .resident_bytes = resident_bytes(),
        .mappings = mapping_count(),
    };
}

void samples_start(sample_series *series, const ebb_runtime *runtime) {
    *series = (sample_series){.runtime = runtime, .start_ms = now_ms(), .stride = 1};
    take_sample(series);
}

void samples_tick(sample_series *series) {
    if (++series->ticks % series->stride != 0) {
        return;
    }
    if (series->count == MOST_SAMPLES) {
        series->count /= 2;
        series->stride *= 2;
        for (size_t i = 1; i < series->count; i++) {
            series->samples[i] = series->samples[2 * i];
        }
    }
    take_sample(series);
}

json_t *samples_finish(sample_series *series, const char *tick_key) {
    if (series->samples[series->count - 1].tick != series->ticks) {
        take_sample(series);
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < series->count; i++) {
        const sample *taken = &series->samples[i];
        rows = with_item(rows, json_pack("{sI sf sI so so so}", tick_key, (json_int_t)taken->tick,
                                         "seconds", taken->seconds, "ledger_bytes",
                                         (json_int_t)taken->usage.current_bytes, "purpose_bytes",
                                         describe_purposes(taken->usage.purpose_bytes), "rss_bytes",
                                         measured_value(taken->resident_bytes), "mappings",
                                         measured_value(taken->mappings)));
    }
    return rows;
}
