/* Trains the classifier to say which of a row's first features is the largest, and shows who holds
 * the memory of a result. */
#include <stdio.h>

#include "formula.h"
#include "sparsemax.h"

enum { ROWS = 256, FEATURES = 8, CLASSES = 3, STEPS = 300 };

static ebb_variable *draw(formula *f, int64_t rows, int64_t columns, float scale) {
    ebb_variable **result = &f->results[f->count++];
    TRY(f, ebb_eager_call(f->eager, "RandomNormal",
                          EBB_WITH(EBB_INTS_ATTRIBUTE("shape", ((int64_t[]){rows, columns}), 2),
                                   EBB_FLOAT_ATTRIBUTE("scale", scale),
                                   EBB_FLOAT_ATTRIBUTE("seed", 1)),
                          NULL, 0, result, 1, f->error));
    return *result;
}

static ebb_variable *labels_of(formula *f, ebb_variable *features) {
    ebb_variable *first = constant(f, EBB_INT64, (int64_t[]){CLASSES}, 1, (int64_t[]){0, 1, 2});
    const ebb_attribute *along_rows = EBB_INT_ATTRIBUTE("axis", 1);
    return call_with(f, "ArgMax", EBB_WITH(along_rows, EBB_INT_ATTRIBUTE("keepdims", 0)),
                     call_with(f, "Gather", EBB_WITH(along_rows), features, first), NULL);
}

static void print_holder(void *user, const ebb_holder_info *holder) {
    (void)user;
    printf("%-12s %-6s %7llu bytes\n", holder->name, holder->saved ? "saved" : "kept",
           (unsigned long long)holder->bytes);
}

static ebb_status learn(ebb_eager *eager, ebb_error *error) {
    formula f = {.eager = eager, .error = error};
    ebb_variable *features = draw(&f, ROWS, FEATURES, 1);
    ebb_variable *labels = labels_of(&f, features);
    ebb_variable *weights[WEIGHT_COUNT] = {NULL};
    for (size_t i = 0; i < WEIGHT_COUNT; i++) {
        weights[i] = draw(&f, FEATURES, i == ATTENTION ? FEATURES : CLASSES, 0.1F);
        TRY(&f, ebb_variable_set_requires_grad(weights[i], true, error));
    }
    ebb_optimizer *optimizer = NULL;
    TRY(&f, ebb_optimizer_create(EBB_OPTIMIZER_ADAM, weights, WEIGHT_COUNT, &optimizer, error));
    for (int step = 0; step <= STEPS && f.status == EBB_OK; step++) {
        float loss = 0;
        if (TRY(&f, train(eager, weights, optimizer, features, labels, &loss, error)) == EBB_OK &&
            step % 100 == 0) {
            printf("step %3d: loss %.3f\n", step, loss);
        }
    }
    TRY(&f, predict(eager, weights, features, &f.results[f.count++], error));
    ebb_eager_visit_holders(eager, print_holder, NULL);
    ebb_optimizer_release(optimizer);
    return conclude(&f, NULL, NULL);
}

int main(void) {
    ebb_error error;
    ebb_runtime *runtime = NULL;
    ebb_eager *eager = NULL;
    const bool failed = ebb_runtime_create(NULL, &runtime, &error) ||
                        ebb_eager_create(runtime, &eager, &error) || learn(eager, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    ebb_eager_release(eager);
    printf("%llu bytes left\n", (unsigned long long)ebb_runtime_release(runtime));
    return failed;
}
