#include "plugins/cuda/cudnn_descriptors.h"

#define MOST_CANDIDATES 64
#define MOST_NOTES 32 /* a later cuDNN may have more than these headers */

typedef struct search {
    const cuda_planner *planner;
    const cuda_convolution *convolution;
    uint64_t allowance;
    cuda_engine *engine;
    /* A failure that was no mere refusal. It counts only if no engine is found after all. */
    cudnnStatus_t failure;
    const char *failed_call;
} search;

static void end_attempt(search *self, cuda_descriptors *set) {
    const int kind = CUDNN_STATUS_CATEGORY((int)set->status);
    if (set->status != CUDNN_STATUS_SUCCESS && kind != CUDNN_STATUS_NOT_SUPPORTED &&
        kind != CUDNN_STATUS_BAD_PARAM) {
        self->failure = set->status;
        self->failed_call = set->failed_call;
    }
    cuda_discard(set);
}

static bool is_unwanted(cudnnBackendNumericalNote_t note, const cuda_convolution *convolution) {
    const bool is_float32 = convolution->dtype == EBB_FLOAT32;
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
           (note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS && is_float32) ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && is_float32 && !convolution->allows_tf32);
}

/* Compiling an engine takes about a second for each shape, and its code is never unloaded. */
static bool has_unwanted_notes(const search *self, cuda_descriptors *set,
                               cudnnBackendDescriptor_t config) {
    cudnnBackendDescriptor_t engine = cuda_describe(set, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cuda_get(set, config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
             (void *)&engine);
    bool found = false;
    cudnnBackendNumericalNote_t numerical[MOST_NOTES];
    int64_t count = cuda_get(set, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                             CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, numerical);
    for (int64_t i = 0; i < ebb_min(count, MOST_NOTES); i++) {
        found |= is_unwanted(numerical[i], self->convolution);
    }
    cudnnBackendBehaviorNote_t behaviour[MOST_NOTES];
    count = cuda_get(set, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                     MOST_NOTES, behaviour);
    for (int64_t i = 0; i < ebb_min(count, MOST_NOTES); i++) {
        found |= behaviour[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    }
    return found;
}

static bool fits(const search *self, cuda_descriptors *set, cudnnBackendDescriptor_t descriptor,
                 cudnnBackendAttributeName_t name) {
    int64_t bytes = 0;
    cuda_get(set, descriptor, name, CUDNN_TYPE_INT64, 1, &bytes);
    self->engine->workspace_bytes = (uint64_t)bytes;
    return set->status == CUDNN_STATUS_SUCCESS && (uint64_t)bytes <= self->allowance;
}

static void try_config(search *self, cudnnBackendDescriptor_t config) {
    const cuda_planner *planner = self->planner;
    cuda_descriptors set = {.calls = planner->calls};
    if (!has_unwanted_notes(self, &set, config) &&
        fits(self, &set, config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE)) {
        cudnnBackendDescriptor_t plan =
            cuda_describe(&set, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        cuda_link(&set, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
        if (planner->handle) {
            cuda_set(&set, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1,
                     (const void *)&planner->handle);
        } else {
            cuda_link(&set, plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, planner->properties);
        }
        cuda_finalize(&set, plan);
        if (fits(self, &set, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {
            cuda_keep(&set, plan);
            self->engine->plan = plan;
        }
    }
    end_attempt(self, &set);
}

static void try_heuristic(search *self, cudnnBackendHeurMode_t mode, uint32_t fused) {
    const cuda_planner *planner = self->planner;
    cuda_descriptors set = {.calls = planner->calls};
    cudnnBackendDescriptor_t graph = cuda_describe_graph(&set, planner, self->convolution, fused);
    cudnnBackendDescriptor_t heuristic = cuda_describe(&set, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    cuda_link(&set, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
    cuda_set(&set, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    if (!planner->handle) {
        cuda_link(&set, heuristic, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, planner->properties);
    }
    cuda_finalize(&set, heuristic);

    cudnnBackendDescriptor_t configs[MOST_CANDIDATES];
    int64_t count =
        ebb_min(MOST_CANDIDATES, cuda_get(&set, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, NULL));
    for (int64_t i = 0; i < count; i++) {
        configs[i] = cuda_describe(&set, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    }
    if (count) {
        count = ebb_min(count, cuda_get(&set, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                        CUDNN_TYPE_BACKEND_DESCRIPTOR, count, (void *)configs));
    }
    for (int64_t i = 0; i < count && !self->engine->plan; i++) {
        try_config(self, configs[i]);
        if (self->engine->plan) {
            cuda_keep(&set, configs[i]);
            self->engine->config = configs[i];
            self->engine->fused = fused;
        }
    }
    end_attempt(self, &set);
}

/* A fast engine with a second pass over its result beats a fallback that fuses. */
ebb_status cuda_engine_choose(const cuda_planner *planner, const cuda_convolution *convolution,
                              uint64_t allowance, cuda_engine *out_engine, ebb_error *error) {
    *out_engine = (cuda_engine){0};
    search self = {planner, convolution, allowance, out_engine, CUDNN_STATUS_SUCCESS, NULL};
    if (convolution->wanted) {
        try_heuristic(&self, CUDNN_HEUR_MODE_A, convolution->wanted);
    }
    if (!out_engine->plan) {
        try_heuristic(&self, CUDNN_HEUR_MODE_A, 0);
    }
    if (!out_engine->plan) {
        try_heuristic(&self, CUDNN_HEUR_MODE_FALLBACK, 0);
    }
    return out_engine->plan
               ? EBB_OK
               : cuda_cudnn_status(planner->calls, self.failed_call, self.failure, error);
}

void cuda_engine_destroy(const cuda_calls *calls, const cuda_engine *engine) {
    if (engine->plan) {
        calls->cudnnBackendDestroyDescriptor(engine->plan);
        calls->cudnnBackendDestroyDescriptor(engine->config);
    }
}

ebb_status cuda_engine_run(const cuda_calls *calls, cudnnHandle_t handle, const cuda_engine *engine,
                           const cuda_window_arguments *addresses, void *workspace,
                           ebb_error *error) {
    int64_t ids[CUDA_ID_END] = {CUDA_ID_INPUT, CUDA_ID_WEIGHTS, CUDA_ID_OUTPUT};
    void *pointers[CUDA_ID_END] = {cuda_pointer_to(addresses->from.address),
                                   cuda_pointer_to(addresses->weights),
                                   cuda_pointer_to(addresses->to)};
    int64_t count = 3;
    if (engine->fused & CUDA_WITH_BIAS) {
        ids[count] = CUDA_ID_BIAS;
        pointers[count++] = cuda_pointer_to(addresses->bias);
    }
    if (engine->fused & CUDA_WITH_RESIDUAL) {
        ids[count] = CUDA_ID_RESIDUAL;
        pointers[count++] = cuda_pointer_to(addresses->residual);
    }
    cuda_descriptors set = {.calls = calls};
    cudnnBackendDescriptor_t pack = cuda_describe(&set, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    cuda_set(&set, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids);
    cuda_set(&set, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count,
             (const void *)pointers);
    cuda_set(&set, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
             (const void *)&workspace);
    cuda_finalize(&set, pack);
    const ebb_status status =
        set.status == CUDNN_STATUS_SUCCESS
            ? CUDA_CUDNN(calls, error, cudnnBackendExecute, handle, engine->plan, pack)
            : cuda_cudnn_status(calls, set.failed_call, set.status, error);
    cuda_discard(&set);
    return status;
}
