/* The time of one small eager op from C, with the release of its result. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ebb/eager.h"

enum { CALLS = 2000, ROUNDS = 101, SIDE = 4 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int by_size(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* The median over the rounds, in microseconds. */
static ebb_status time_op(ebb_eager *eager, const char *op, ebb_variable *input, size_t inputs,
                          double *out_time, ebb_error *error) {
    double times[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        const double began = now();
        for (size_t i = 0; i < CALLS; i++) {
            ebb_variable *result = NULL;
            if (ebb_eager_call(eager, op, NULL, (ebb_variable *[]){input, input}, inputs, &result,
                               1, error)) {
                return error->status;
            }
            ebb_variable_release(result);
        }
        times[round] = (now() - began) / CALLS;
    }
    qsort(times, ROUNDS, sizeof *times, by_size);
    *out_time = times[ROUNDS / 2];
    return EBB_OK;
}

static ebb_status print_table(ebb_eager *eager, ebb_variable *input, ebb_error *error) {
    static const struct {
        const char *name;
        size_t inputs;
    } ops[] = {{"Add", 2},     {"Mul", 2},       {"Relu", 1},   {"MatMul", 2},
               {"Softmax", 1}, {"ReduceSum", 1}, {"Greater", 2}};
    printf("| Op on %dx%d float32 | Microseconds under no_grad | Recorded |\n|---|---|---|\n", SIDE,
           SIDE);
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        double times[2] = {0};
        for (size_t is_recorded = 0; is_recorded < 2; is_recorded++) {
            ebb_eager_set_no_grad(eager, !is_recorded);
            if (time_op(eager, ops[i].name, input, ops[i].inputs, &times[is_recorded], error)) {
                return error->status;
            }
        }
        printf("| %s | %.2f | %.2f |\n", ops[i].name, times[0], times[1]);
    }
    return EBB_OK;
}

int main(void) {
    ebb_error error;
    ebb_runtime *runtime = NULL;
    ebb_eager *eager = NULL;
    ebb_tensor *values = NULL;
    ebb_variable *input = NULL;
    const bool failed =
        ebb_runtime_create(NULL, &runtime, &error) || ebb_eager_create(runtime, &eager, &error) ||
        ebb_tensor_create(EBB_FLOAT32, (int64_t[]){SIDE, SIDE}, 2, &values, &error) ||
        ebb_variable_create(eager, values, &input, &error) ||
        ebb_variable_set_requires_grad(input, true, &error) || print_table(eager, input, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    ebb_variable_release(input);
    ebb_tensor_release(values);
    ebb_eager_release(eager);
    ebb_runtime_release(runtime);
    return failed;
}
