/* Finds a stage's plan again, by all that the planner saw when it made it. */
#include "core/schedule/plan.h"

static char *append(char *at, const void *bytes, size_t size) {
    return size ? (char *)memcpy(at, bytes, size) + size : at;
}

/* Returns the key's size, or 0 if a value is too large to go in it. */
static size_t write_key(const ebb_stage *stage, const ebb_tensor *slots, char *key) {
    char *at = append(key, (const void *)&stage, sizeof stage);
    for (uint32_t i = 0; i < stage->import_count; i++) {
        const ebb_stage_value *import = &stage->values[stage->imports[i]];
        const ebb_tensor *tensor = &slots[import->value->slot];
        at = append(at, &tensor->shape.rank, sizeof tensor->shape.rank);
        at = append(at, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
        if (import->keyed) {
            if (ebb_tensor_size(tensor) > EBB_MAX_KEYED_BYTES) {
                return 0;
            }
            at = append(at, tensor->data, ebb_tensor_size(tensor));
        }
    }
    return (size_t)(at - key);
}

static void destroy_entry(ebb_cache_entry *entry) {
    ebb_plan_destroy((ebb_plan *)entry);
}

ebb_status ebb_plan_acquire(const ebb_context *context, const ebb_program *program,
                            const ebb_stage *stage, const ebb_tensor *slots, char *key,
                            ebb_plan **out_plan, ebb_error *error) {
    ebb_cache *cache = &context->scheduler->plans;
    /* A plan with an empty key is never looked for, and ages out like any other. */
    const size_t key_bytes = write_key(stage, slots, key);
    *out_plan = key_bytes ? (ebb_plan *)ebb_cache_find(cache, key, key_bytes) : NULL;
    if (*out_plan) {
        return EBB_OK;
    }
    ebb_plan *plan = NULL;
    EBB_TRY(ebb_plan_create(context, program, stage, slots, &plan, error));
    if (!(plan->entry.key = ebb_region_copy(&plan->region, key, key_bytes, error))) {
        ebb_plan_destroy(plan);
        return EBB_ERROR_MEMORY;
    }
    plan->entry.key_bytes = key_bytes;
    plan->entry.bytes = plan->entry.ledger_bytes = plan->region.total_bytes;
    plan->entry.owner = context->tag.model;
    plan->entry.destroy = destroy_entry;
    ebb_cache_add(cache, &plan->entry);
    *out_plan = plan;
    return EBB_OK;
}
