#include "tools/ebb/conform/concurrency.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "tools/ebb/elements.h"
#include "tools/ebb/ranges.h"

/* Enough runs for a device to record its work, and then to replay it. */
enum { THREADS = 3, RUNS = 6 };

typedef struct client {
    pthread_t thread;
    pthread_rwlock_t *start;
    ebb_model *model;
    const specimen *turns[2];
    ebb_status status;
    ebb_error error;
} client;

static void *serve(void *argument) {
    client *self = argument;
    pthread_rwlock_rdlock(self->start);
    pthread_rwlock_unlock(self->start);
    for (int i = 0; i < RUNS && self->status == EBB_OK; i++) {
        self->status = specimen_run(self->turns[i % 2], self->model, &self->error);
    }
    return NULL;
}

static ebb_status serve_all(ebb_model *model, const specimen *one, const specimen *other,
                            ebb_error *error) {
    pthread_rwlock_t start = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_wrlock(&start);
    client clients[THREADS];
    size_t count = 0;
    for (; count < THREADS; count++) {
        clients[count] = (client){.start = &start, .model = model};
        clients[count].turns[count % 2] = one;
        clients[count].turns[1 - count % 2] = other;
        if (pthread_create(&clients[count].thread, NULL, serve, &clients[count]) != 0) {
            break;
        }
    }
    pthread_rwlock_unlock(&start);
    ebb_status status = count < THREADS ? OUT_OF_MEMORY(error) : EBB_OK;
    for (size_t i = 0; i < count; i++) {
        pthread_join(clients[i].thread, NULL);
        if (clients[i].status != EBB_OK) {
            status = clients[i].status;
            *error = clients[i].error;
        }
    }
    return status;
}

/* Halving keeps signs, order and ranges from 0, and integers may be indices. So the copy is most
 * likely as valid as the original. */
static ebb_status copy_halved(const ebb_tensor *tensor, ebb_tensor **out_copy, ebb_error *error) {
    TRY(ebb_tensor_create(ebb_tensor_dtype(tensor), ebb_tensor_dims(tensor),
                          ebb_tensor_rank(tensor), out_copy, error));
    TRY(ebb_tensor_copy(*out_copy, tensor, error));
    const elements all = elements_of(*out_copy);
    for (size_t i = 0; is_floating(all.dtype) && i < all.count; i++) {
        const double value = element_get(all, i);
        if (isfinite(value)) {
            element_set(all, i, value / 2);
        }
    }
    return EBB_OK;
}

/* `tensors` has room for the other inputs and their outputs. */
static ebb_status run_both(const session *in, const specimen *one, ebb_model *model,
                           ebb_tensor **tensors, ebb_error *error) {
    for (size_t i = 0; i < one->data.input_count; i++) {
        TRY(copy_halved(one->data.inputs[i], &tensors[i], error));
    }
    specimen other = *one;
    other.data.inputs = tensors;
    other.data.expected = tensors + one->data.input_count;
    const bool is_valid =
        ebb_model_run(model, NULL, tensors, one->data.input_count, tensors + one->data.input_count,
                      one->data.output_count, NULL, error) == EBB_OK;
    session_drop_states(in);
    return serve_all(model, one, is_valid ? &other : one, error);
}

ebb_status specimen_run_concurrently(const session *in, const specimen *one, ebb_error *error) {
    ebb_model *model = NULL;
    TRY(specimen_load(in, one, 0, true, &model, error));
    const size_t count = one->data.input_count + one->data.output_count;
    ebb_tensor **tensors = calloc(count + 1, sizeof *tensors);
    const ebb_status status =
        tensors ? run_both(in, one, model, tensors, error) : OUT_OF_MEMORY(error);
    tensors_release(tensors, count);
    free(tensors);
    ebb_model_release(model);
    return status;
}
