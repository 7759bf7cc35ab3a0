/* Memory over time, in a fixed space: when that is full, every other sample is dropped, and they
 * are taken half as often from then on. */
#ifndef EBB_TOOLS_SAMPLES_H
#define EBB_TOOLS_SAMPLES_H

#include "tools/ebb/report.h"

enum { MOST_SAMPLES = 512 };

typedef struct sample {
    uint64_t tick;
    double seconds;
    ebb_memory_usage usage;
    uint64_t resident_bytes, mappings;
} sample;

/* One thread at a time may use it. */
typedef struct sample_series {
    const ebb_runtime *runtime;
    double start_ms;
    uint64_t ticks, stride;
    size_t count;
    sample samples[MOST_SAMPLES + 1];
} sample_series;

ebb_memory_usage ledger_usage(const ebb_runtime *runtime);
/* {metadata, weights, ...} */
json_t *describe_purposes(const uint64_t *purpose_bytes);

/* Takes the sample of tick 0. */
void samples_start(sample_series *series, const ebb_runtime *runtime);
/* Counts a run or a step, and takes a sample if one is due. */
void samples_tick(sample_series *series);
/* Takes the last sample, and gives [{`tick_key`, seconds, ledger_bytes, purpose_bytes, rss_bytes,
 * mappings}]. */
json_t *samples_finish(sample_series *series, const char *tick_key);

#endif
