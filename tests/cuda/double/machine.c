/* The double's settings, counts and planted failures. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "plugins/common/half.h"
#include "tests/cuda/double/inside.h"

#define FRESH_MACHINE                                                                              \
    {                                                                                              \
        .cards = 2, .capability = 90, .driver_version = CUDA_VERSION, .cudnn_version = 91900,      \
        .cudnn_cuda_version = CUDA_VERSION, .memory_bytes = (uint64_t)4 << 30,                     \
        .has_virtual_memory = true, .largest_reservation = UINT64_MAX                              \
    }

static double_machine machine = FRESH_MACHINE;
static _Atomic int64_t things[THING_COUNT];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct {
        const char *name;
        uint64_t count;
    } functions[128];
    uint64_t until_failure;
    const char *doomed;
    const char *failed;
} calls;

void rule_is_broken(const char *function, const char *rule) {
    fprintf(stderr, "the CUDA double: %s requires %s\n", function, rule);
    abort();
}

double_machine *double_the_machine(void) {
    return &machine;
}

void double_reset(void) {
    machine = (double_machine)FRESH_MACHINE;
    pthread_mutex_lock(&lock);
    memset(&calls, 0, sizeof calls);
    pthread_mutex_unlock(&lock);
}

void double_fail_call(uint64_t number, const char *name) {
    pthread_mutex_lock(&lock);
    calls.until_failure = number;
    calls.doomed = name;
    calls.failed = NULL;
    pthread_mutex_unlock(&lock);
}

const char *double_failed_call(void) {
    pthread_mutex_lock(&lock);
    const char *name = calls.failed;
    pthread_mutex_unlock(&lock);
    return name;
}

bool is_failing(const char *name) {
    pthread_mutex_lock(&lock);
    size_t place = 0;
    while (calls.functions[place].name && calls.functions[place].name != name) {
        place++;
    }
    calls.functions[place].name = name;
    calls.functions[place].count++;
    const bool fails = calls.until_failure && (!calls.doomed || strcmp(calls.doomed, name) == 0) &&
                       --calls.until_failure == 0;
    calls.failed = fails ? name : calls.failed;
    pthread_mutex_unlock(&lock);
    return fails;
}

uint64_t double_calls_of(const char *name) {
    uint64_t count = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; calls.functions[i].name; i++) {
        count += strcmp(calls.functions[i].name, name) == 0 ? calls.functions[i].count : 0;
    }
    pthread_mutex_unlock(&lock);
    return count;
}

void count_things(thing kind, int64_t change) {
    REQUIRE(atomic_fetch_add(&things[kind], change) + change >= 0);
}

int64_t live_things(thing kind) {
    return things[kind];
}

void *make_thing(thing kind, size_t bytes) {
    void *made = calloc(1, bytes);
    REQUIRE(made);
    count_things(kind, 1);
    return made;
}

void free_thing(thing kind, void *made) {
    REQUIRE(made);
    count_things(kind, -1);
    free(made);
}

int64_t double_live_graphs(void) {
    return things[EXECUTABLE];
}

int64_t double_live_plans(void) {
    return things[PLAN];
}

float *read_floats(uint64_t address, int64_t count, bool is_half, bool as_tf32) {
    float *values = malloc(count * sizeof *values + 1);
    REQUIRE(values);
    for (int64_t i = 0; is_half && i < count; i++) {
        values[i] = ebb_from_float16(((const uint16_t *)reach(address))[i]);
    }
    if (!is_half) {
        memcpy(values, reach(address), count * sizeof *values);
    }
    for (int64_t i = 0; as_tf32 && i < count; i++) {
        uint32_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        bits = (bits + 0x1000) & ~0x1fffU; /* ten bits of fraction */
        memcpy(&values[i], &bits, sizeof bits);
    }
    return values;
}

void write_float(uint64_t address, int64_t offset, bool is_half, double value) {
    if (is_half) {
        ((uint16_t *)reach(address))[offset] = ebb_to_float16(value);
    } else {
        ((float *)reach(address))[offset] = (float)value;
    }
}
