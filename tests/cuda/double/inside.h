/* What the double's files share. */
#ifndef EBB_TESTS_CUDA_DOUBLE_INSIDE_H
#define EBB_TESTS_CUDA_DOUBLE_INSIDE_H

#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cuda/double/double.h"

#ifdef __cplusplus
extern "C" {
#endif

#define REQUIRE(condition) ((condition) ? (void)0 : rule_is_broken(__func__, #condition))
__attribute__((noreturn)) void rule_is_broken(const char *function, const char *rule);

/* Counts a call, and says whether it is the one to fail. */
bool is_failing(const char *name);
#define FAILING() is_failing(__func__)

/* For calls that need a current context; and those that are also not allowed during a capture. */
void require_context(void);
void require_no_capture(void);
void begin_capturing(CUstreamCaptureMode mode);
void end_capturing(void);

/* What must all be gone when the context is. */
typedef enum thing {
    RANGE,
    PHYSICAL_BYTE,
    HANDLE,
    PINNED_RANGE,
    STREAM,
    EVENT,
    GRAPH,
    EXECUTABLE,
    MODULE,
    CUDNN_HANDLE,
    CUBLAS_HANDLE,
    DESCRIPTOR,
    PLAN,
    THING_COUNT
} thing;

void count_things(thing kind, int64_t change);
int64_t live_things(thing kind);
void *make_thing(thing kind, size_t bytes); /* zeroed */
void free_thing(thing kind, void *made);

/* No address with this bit is mapped, so each side faults on the other's. */
#define DEVICE_BIT ((uint64_t)1 << 54)

static inline void *reach(uint64_t address) {
    return (void *)(uintptr_t)(address ^ DEVICE_BIT); // NOLINT(performance-no-int-to-ptr)
}

void measure_memory(size_t *out_free_bytes, size_t *out_total_bytes);
bool is_pinned(const void *memory, size_t bytes);

/* Queues perform(a copy of `job`), or captures it. */
void enqueue(CUstream stream, void (*perform)(const void *job), const void *job, size_t bytes);

/* The elements of a float32 or float16 tensor on the device; free them. */
float *read_floats(uint64_t address, int64_t count, bool is_half, bool as_tf32);
void write_float(uint64_t address, int64_t offset, bool is_half, double value);

struct CUfunc_st {
    const char *name;
    size_t argument_bytes;
    void (*perform)(const void *arguments);
};

/* NULL if there is none. */
const struct CUfunc_st *find_kernel(const char *name);

#ifdef __cplusplus
}
#endif

#endif
