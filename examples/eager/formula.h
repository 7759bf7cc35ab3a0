/* Keeps a run of eager calls short: after a failure each does nothing and gives NULL, and one call
 * at the end releases all their results. */
#ifndef EXAMPLES_EAGER_FORMULA_H
#define EXAMPLES_EAGER_FORMULA_H

#include <ebb/eager.h>

enum { MOST_RESULTS = 32 };

typedef struct formula {
    ebb_eager *eager;
    ebb_error *error;
    ebb_status status;
    size_t count;
    ebb_variable *results[MOST_RESULTS];
} formula;

#define TRY(self, call) ((self)->status = (self)->status == EBB_OK ? (call) : (self)->status)

static inline ebb_variable *call_with(formula *self, const char *op,
                                      const ebb_attribute *const *attributes, ebb_variable *left,
                                      ebb_variable *right) {
    ebb_variable **result = &self->results[self->count++];
    TRY(self, ebb_eager_call(self->eager, op, attributes, (ebb_variable *[]){left, right},
                             right ? 2 : 1, result, 1, self->error));
    return *result;
}

/* `right` is NULL for an op with one input. */
static inline ebb_variable *apply_op(formula *self, const char *op, ebb_variable *left,
                                     ebb_variable *right) {
    return call_with(self, op, NULL, left, right);
}

static inline ebb_variable *constant(formula *self, ebb_dtype dtype, const int64_t *dims,
                                     size_t rank, const void *values) {
    ebb_variable **result = &self->results[self->count++];
    ebb_tensor *tensor = NULL;
    TRY(self, ebb_tensor_wrap(dtype, dims, rank, (void *)values, &tensor, self->error));
    TRY(self, ebb_variable_create(self->eager, tensor, result, self->error));
    ebb_tensor_release(tensor);
    return *result;
}

static inline ebb_variable *number(formula *self, float value) {
    return constant(self, EBB_FLOAT32, NULL, 0, &value);
}

/* A list of one integer, such as an axis. */
static inline ebb_variable *integer(formula *self, int64_t value) {
    return constant(self, EBB_INT64, (int64_t[]){1}, 1, &value);
}

/* Releases all but `result`, which goes to `*out_result` if all went well. Both may be NULL. */
static inline ebb_status conclude(formula *self, ebb_variable *result, ebb_variable **out_result) {
    if (out_result) {
        *out_result = self->status == EBB_OK ? ebb_variable_retain(result) : NULL;
    }
    while (self->count) {
        ebb_variable_release(self->results[--self->count]);
    }
    return self->status;
}

#endif
