/* Memory over time, in a fixed space: when that is full, every other sample is dropped, and they
 * are taken half as often from then on. Each has the highest readings since the one before, so no
 * spike is lost with them. */
#ifndef EBB_TOOLS_SAMPLES_H
#define EBB_TOOLS_SAMPLES_H

#include "tools/ebb/report.h"

enum { MOST_SAMPLES = 512 };

typedef struct reading {
    ebb_memory_usage usage;
    uint64_t resident_bytes;
} reading;

typedef struct sample {
    uint64_t tick;
    double seconds;
    reading now, highest;
    uint64_t mappings;
} sample;

/* One thread at a time may use it. */
typedef struct sample_series {
    const ebb_runtime *runtime;
    double start_ms;
    uint64_t ticks, stride;
    reading highest; /* since the last sample */
    size_t count;
    sample samples[MOST_SAMPLES + 1];
} sample_series;

ebb_memory_usage ledger_usage(const ebb_runtime *runtime);
/* {metadata, weights, ...} */
json_t *describe_purposes(const uint64_t *purpose_bytes);

/* Takes the sample of tick 0. */
void samples_start(sample_series *series, const ebb_runtime *runtime);
/* Takes a reading between ticks. */
void samples_watch(sample_series *series);
/* Counts a run or a step, and takes a sample if one is due. */
void samples_tick(sample_series *series);
/* Takes the last sample, and gives [{`tick_key`, seconds, mappings, ledger_bytes, purpose_bytes,
 * rss_bytes, highest}], where the last has the three before it again. */
json_t *samples_finish(sample_series *series, const char *tick_key);

#endif
