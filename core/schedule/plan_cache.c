/* Finds a stage's plan again, by all that the planner saw when it made it. */
#include "core/schedule/plan_cache.h"

#include "core/schedule/footprint.h"
#include "core/schedule/tactics.h"

static char *append(char *at, const void *bytes, size_t size) {
    return size ? (char *)memcpy(at, bytes, size) + size : at;
}

/* Returns the key's size, or 0 if a value is too large to go in it. */
static size_t write_key(const ebb_run *run, const ebb_stage *stage, uint64_t variant) {
    char *at = append(append(run->key, &stage, sizeof stage), &variant, sizeof variant);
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

/* A plan with an empty key is never looked for, and ages out like any other. */
static void keep(const ebb_run *run, ebb_plan *plan, size_t key_bytes) {
    append((char *)plan->entry.key, run->key, key_bytes);
    ebb_scheduler *scheduler = run->context->scheduler;
    plan->entry.key_bytes = key_bytes;
    plan->entry.owner = run->context->tag.model;
    plan->entry.destroy = destroy_entry;
    plan->serial = ++scheduler->plans_made;
    ebb_cache_add(&scheduler->plans, &plan->entry);
}

static ebb_plan *find(const ebb_run *run, size_t key_bytes) {
    ebb_cache *cache = &run->context->scheduler->plans;
    return key_bytes ? (ebb_plan *)ebb_cache_find(cache, run->key, key_bytes) : NULL;
}

ebb_status ebb_plan_acquire_usual(const ebb_run *run, const ebb_stage *stage, ebb_plan **out_plan,
                                  ebb_error *error) {
    const size_t key_bytes = write_key(run, stage, 0);
    if ((*out_plan = find(run, key_bytes))) {
        return EBB_OK;
    }
    EBB_TRY(ebb_plan_create_usual(run, stage, out_plan, error));
    keep(run, *out_plan, key_bytes);
    return EBB_OK;
}

typedef struct fitting {
    ebb_search search; /* first, so that a pointer to it is one to this */
    ebb_plan *plan;
    ebb_error *refusal; /* of the plan that needs least */
} fitting;

static bool may_fit(ebb_search *search, const ebb_plan *sketch) {
    ebb_error refusal;
    return ebb_footprint_check(search->run, sketch, &refusal) == EBB_OK;
}

static bool take_if_it_fits(ebb_search *search, ebb_plan *plan) {
    fitting *self = (fitting *)search;
    ebb_error refusal;
    if (ebb_footprint_check(search->run, plan, &refusal) == EBB_OK) {
        self->plan = plan;
    } else if (refusal.needed_bytes - refusal.limit_bytes <
               self->refusal->needed_bytes - self->refusal->limit_bytes) {
        *self->refusal = refusal;
    }
    return self->plan;
}

/* Looks for a plan that an earlier search found, and leaves the key for a new one if none fits.
 * The room that a limit leaves depends mostly on the weights, and on whether the caller has
 * tensors for the outputs. Where something else has taken from it, a smaller plan comes next. */
static size_t find_fitting(fitting *self) {
    const ebb_run *run = self->search.run;
    uint64_t room[] = {run->context->tag.ledger->total.by_purpose[EBB_PURPOSE_WEIGHTS],
                       run->new_results, 0};
    for (;; room[2]++) {
        const size_t key_bytes =
            write_key(run, self->search.stage, ebb_hash_bytes(room, sizeof room) | 1);
        ebb_plan *plan = find(run, key_bytes);
        if (!plan || take_if_it_fits(&self->search, plan)) {
            return key_bytes;
        }
        ebb_cache_release(&run->context->scheduler->plans, &plan->entry);
    }
}

ebb_status ebb_plan_acquire(const ebb_run *run, const ebb_stage *stage, ebb_plan **out_plan,
                            ebb_error *error) {
    ebb_cache *cache = &run->context->scheduler->plans;
    EBB_TRY(ebb_plan_acquire_usual(run, stage, out_plan, error));
    if (ebb_footprint_check(run, *out_plan, error) == EBB_OK) {
        return EBB_OK;
    }
    fitting self = {
        {run, stage, (*out_plan)->outline, may_fit, .consider = take_if_it_fits}, NULL, error};
    ebb_cache_release(cache, &(*out_plan)->entry);
    const size_t key_bytes = find_fitting(&self);
    if ((*out_plan = self.plan)) {
        return EBB_OK;
    }
    ebb_error failure;
    if (ebb_search_plans(&self.search, &failure) != EBB_OK) {
        /* If the limit has no room even for planning, others' runs may be in the way. */
        if (failure.limit_bytes) {
            ebb_error_set_refusal(error, ebb_error_refusal(&failure));
            ebb_error_append(error,
                             "; that leaves no room to plan smaller pieces, which may need less");
        } else {
            *error = failure;
        }
    }
    if (!(*out_plan = self.plan)) {
        return error->status;
    }
    keep(run, self.plan, key_bytes);
    return EBB_OK;
}
