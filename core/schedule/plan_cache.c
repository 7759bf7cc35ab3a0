/* Finds a stage's plan again, by all that the planner saw when it made it. */
#include "core/schedule/plan_cache.h"

#include "core/schedule/footprint.h"

static char *append(char *at, const void *bytes, size_t size) {
    return size ? (char *)memcpy(at, bytes, size) + size : at;
}

/* Returns the key's size, or 0 if a value is too large to go in it. */
static size_t write_key(const ebb_run *run, const ebb_stage *stage, bool lean) {
    const uintptr_t variant = (uintptr_t)stage | lean;
    char *at = append(run->key, &variant, sizeof variant);
    for (uint32_t i = 0; i < stage->import_count; i++) {
        const ebb_stage_value *import = &stage->values[stage->imports[i]];
        const ebb_tensor *tensor = &run->slots[import->value->slot];
        at = append(at, &tensor->shape.rank, sizeof tensor->shape.rank);
        at = append(at, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(int64_t));
        if (import->keyed) {
            if (ebb_tensor_size(tensor) > EBB_MAX_KEYED_BYTES) {
                return 0;
            }
            at = append(at, tensor->data, ebb_tensor_size(tensor));
        }
    }
    return (size_t)(at - run->key);
}

static void destroy_entry(ebb_cache_entry *entry) {
    ebb_plan_destroy((ebb_plan *)entry);
}

static ebb_status create(const ebb_run *run, const ebb_stage *stage, bool lean, size_t key_bytes,
                         ebb_plan **out_plan, ebb_error *error) {
    ebb_context context = *run->context;
    context.lean = lean;
    ebb_plan *plan = NULL;
    EBB_TRY(ebb_plan_create(&context, run->program, stage, run->slots, &plan, error));
    if (!(plan->entry.key = ebb_region_copy(&plan->region, run->key, key_bytes, error))) {
        ebb_plan_destroy(plan);
        return EBB_ERROR_MEMORY;
    }
    plan->entry.key_bytes = key_bytes;
    plan->entry.bytes = plan->entry.ledger_bytes = plan->region.total_bytes;
    plan->entry.owner = context.tag.model;
    plan->entry.destroy = destroy_entry;
    plan->serial = ++context.scheduler->plans_made;
    *out_plan = plan;
    return EBB_OK;
}

static ebb_status find_or_create(const ebb_run *run, const ebb_stage *stage, bool lean,
                                 ebb_plan **out_plan, ebb_error *error) {
    ebb_cache *cache = &run->context->scheduler->plans;
    /* A plan with an empty key is never looked for, and ages out like any other. */
    const size_t key_bytes = write_key(run, stage, lean);
    *out_plan = key_bytes ? (ebb_plan *)ebb_cache_find(cache, run->key, key_bytes) : NULL;
    if (!*out_plan) {
        EBB_TRY(create(run, stage, lean, key_bytes, out_plan, error));
        ebb_cache_add(cache, &(*out_plan)->entry);
    }
    return EBB_OK;
}

ebb_status ebb_plan_acquire(const ebb_run *run, const ebb_stage *stage, ebb_plan **out_plan,
                            ebb_error *error) {
    EBB_TRY(find_or_create(run, stage, false, out_plan, error));
    if (!(*out_plan)->has_spare_workspace || ebb_footprint_check(run, *out_plan, error) == EBB_OK) {
        return EBB_OK;
    }
    ebb_cache_release(&run->context->scheduler->plans, &(*out_plan)->entry);
    return find_or_create(run, stage, true, out_plan, error);
}

ebb_status ebb_plan_create_lean(const ebb_run *run, const ebb_stage *stage, ebb_plan **out_plan,
                                ebb_error *error) {
    return create(run, stage, true, write_key(run, stage, true), out_plan, error);
}
