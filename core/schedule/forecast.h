/* States a run's peak without running it, from the very plan that the run would use. Knowledge ends
 * with the first stage, since every later one needs a value that a kernel computes. */
#ifndef EBB_CORE_SCHEDULE_FORECAST_H
#define EBB_CORE_SCHEDULE_FORECAST_H

#include "core/schedule/executor.h"

typedef struct ebb_forecast {
    /* Set by the caller: told of each step, and then of each tensor that is alive at the peak. */
    void (*on_step)(void *context, const ebb_planned_step *step);
    void (*on_peak_tensor)(void *context, const ebb_value *value, const ebb_planned_tensor *tensor);
    void *context;

    uint64_t peak_bytes;
    uint64_t least_limit_bytes; /* as one limit for all devices */
    uint64_t by_purpose[EBB_MAX_PURPOSES];
    struct ebb_device_forecast {
        uint64_t peak_bytes;
        uint64_t least_limit_bytes;
    } devices[EBB_MAX_DEVICES];   /* parallel to the program's */
    const ebb_node *peak;         /* or NULL */
    const ebb_node *unknown_from; /* NULL if the figures cover the whole run */
} ebb_forecast;

/* For a request with no `outputs`, whose inputs need not have data. */
EBB_MUST_CHECK ebb_status ebb_forecast_run(const ebb_request *request, ebb_forecast *forecast,
                                           ebb_error *error);

#endif
