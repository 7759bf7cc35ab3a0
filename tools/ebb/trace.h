/* Node times and memory counters, in Chrome's trace-event format. Events go straight to the file,
 * from any thread. Every function does nothing with a NULL trace. */
#ifndef EBB_TOOLS_TRACE_H
#define EBB_TOOLS_TRACE_H

#include "tools/ebb/failure.h"

typedef struct trace trace;

/* The trace must be closed before the model is released. */
EBB_MUST_CHECK ebb_status trace_open(const char *path, const ebb_runtime *runtime,
                                     const ebb_model *model, trace **out_trace, ebb_error *error);
EBB_MUST_CHECK ebb_status trace_close(trace *self, ebb_error *error);

/* Each records something that has just ended. `client` counts from 0. */
void trace_step(trace *self, size_t client, size_t node, uint64_t nanoseconds);
void trace_run(trace *self, size_t client, const char *shapes, double start_ms);

#endif
