#include "core/schedule/tactics.h"

#include <math.h>

#include "core/schedule/footprint.h"

/* With no limit in the way, larger tensors are streamed, in tiles of this working set and with this
 * reuse of weights. On the host that takes about as long as running them whole, or less:
 * docs/performance.md has the measurements. */
#define USUAL_SIZE ((uint64_t)8 << 20)
#define USUAL_REUSE 4

/* Sizes are halved down to these. Smaller tiles would save less than planning them takes. */
#define LEAST_TILE_BYTES (16 << 10)
#define MOST_HALVINGS 10
#define MOST_LEAST_TILE_BYTES (1 << 20)

ebb_status ebb_plan_create_by(const ebb_run *run, const ebb_stage *stage, ebb_tactic tactic,
                              ebb_plan **out_plan, ebb_error *error) {
    /* A search makes many plans, and each walks all its tiles. */
    EBB_TRY(tactic.size ? ebb_patience_check(&run->request->patience, error) : EBB_OK);
    EBB_TRY(
        ebb_plan_create(run->context, run->program, stage, run->slots, tactic, out_plan, error));
    ebb_plan *plan = *out_plan;
    if (!(plan->entry.key = ebb_region_allocate(&plan->region, 1, stage->most_key_bytes, error))) {
        ebb_plan_destroy(plan);
        return EBB_ERROR_MEMORY;
    }
    plan->entry.bytes = plan->entry.ledger_bytes = plan->region.total_bytes;
    return EBB_OK;
}

static uint64_t bytes_of(const ebb_run *run, const ebb_plan *plan) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < run->program->device_count; i++) {
        bytes += plan->arena_bytes[i];
    }
    for (uint32_t i = 0; i < plan->export_count; i++) {
        bytes += plan->exports[i].action == EBB_EXPORT_NEW ? plan->exports[i].tensor->bytes : 0;
    }
    return bytes;
}

/* Replaces the plan with one of that size, if that is clearly smaller. */
static ebb_status improve(const ebb_run *run, uint64_t size, ebb_plan **plan, ebb_error *error) {
    ebb_plan *former = *plan;
    ebb_plan *tiled = NULL;
    EBB_TRY(ebb_plan_create_by(run, former->stage, (ebb_tactic){size, .least_reuse = USUAL_REUSE},
                               &tiled, error));
    tiled->outline.whole_bytes = former->outline.whole_bytes;
    const bool pays = bytes_of(run, tiled) < bytes_of(run, former) / 8 * 7;
    const uint64_t peak = ebb_planning_need(former) + ebb_planning_need(tiled);
    *plan = pays ? tiled : former;
    (*plan)->planning_bytes = peak - (*plan)->entry.ledger_bytes;
    ebb_plan_destroy(pays ? former : tiled);
    return EBB_OK;
}

/* A pipeline that reaches into a network's late layers has few tiles, because of their weights. So
 * twice the size, which ends it earlier, may take less. */
ebb_status ebb_plan_create_usual(const ebb_run *run, const ebb_stage *stage, ebb_plan **out_plan,
                                 ebb_error *error) {
    EBB_TRY(ebb_plan_create_by(run, stage, (ebb_tactic){0}, out_plan, error));
    (*out_plan)->outline.whole_bytes = bytes_of(run, *out_plan);
    const bool may_tile = run->context->tiles && run->program->device_count == 1;
    for (uint64_t size = USUAL_SIZE; may_tile && size <= 2 * USUAL_SIZE; size *= 2) {
        if (bytes_of(run, *out_plan) > 4 * size && improve(run, size, out_plan, error) != EBB_OK) {
            ebb_plan_destroy(*out_plan);
            return error->status;
        }
    }
    return EBB_OK;
}

static uint64_t need_of(const ebb_run *run, const ebb_plan *plan) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < run->program->device_count; i++) {
        bytes += ebb_stage_need(run, plan, i);
    }
    return bytes;
}

static ebb_status offer(ebb_search *search, ebb_tactic tactic, ebb_error *error) {
    ebb_plan *plan = NULL;
    EBB_TRY(ebb_plan_create_by(search->run, search->stage, tactic, &plan, error));
    const uint64_t need = need_of(search->run, plan);
    search->least_need = need < search->least_need ? need : search->least_need;
    if (!(search->is_over = search->consider(search, plan))) {
        ebb_plan_destroy(plan);
    }
    return EBB_OK;
}

/* Asking kernels about every tile can be slow, so a sketch goes first. A tactic that saves little
 * on those before it is passed over, since smaller tiles take longer. */
static ebb_status sketch(ebb_search *search, ebb_tactic tactic, ebb_plan_outline *out_outline,
                         ebb_error *error) {
    ebb_plan *plan = NULL;
    tactic.is_sketch = true;
    EBB_TRY(ebb_plan_create_by(search->run, search->stage, tactic, &plan, error));
    tactic.is_sketch = false;
    *out_outline = plan->outline;
    const uint64_t bytes =
        bytes_of(search->run, plan) + plan->entry.ledger_bytes + plan->record_bytes;
    const bool saves =
        plan->outline.is_tiled && bytes < search->least_bytes - search->least_bytes / 32;
    const bool is_wanted = search->wants(search, plan) && saves;
    if (saves) {
        search->least_bytes = bytes;
        search->resorts[search->resort_count++ % EBB_COUNT_OF(search->resorts)] =
            (struct ebb_resort){tactic, need_of(search->run, plan)};
    }
    ebb_plan_destroy(plan);
    search->could_recompute |= out_outline->could_recompute;
    return is_wanted ? offer(search, tactic, error) : EBB_OK;
}

/* Ever smaller tiles, each along the outermost axis and then the longest. */
static ebb_status descend(ebb_search *search, bool recomputes, ebb_error *error) {
    const ebb_plan_outline *usual = &search->usual;
    const double least =
        fmax(fmin(ldexp((double)usual->whole_bytes, -MOST_HALVINGS), MOST_LEAST_TILE_BYTES),
             LEAST_TILE_BYTES);
    uint64_t size = usual->is_tiled ? usual->tactic.size : usual->whole_bytes / 2;
    for (; (double)size >= least && !search->is_over; size /= 2) {
        const double reuse = USUAL_REUSE * fmin((double)size / (2 * USUAL_SIZE), 0.5);
        ebb_tactic tactic = {size, reuse, .recomputes = recomputes};
        ebb_plan_outline outline;
        EBB_TRY(sketch(search, tactic, &outline, error));
        if (outline.has_longer_axis && !search->is_over) {
            tactic.takes_longest_axis = true;
            EBB_TRY(sketch(search, tactic, &outline, error));
        }
    }
    return EBB_OK;
}

/* The smallest sketch need not make the smallest plan, since smaller tiles can have more states. */
static ebb_status offer_last_resorts(ebb_search *search, ebb_error *error) {
    const size_t room = EBB_COUNT_OF(search->resorts);
    search->least_need = UINT64_MAX;
    for (size_t back = 1; back <= search->resort_count && back <= room; back++) {
        struct ebb_resort resort = search->resorts[(search->resort_count - back) % room];
        resort.tactic.is_lean = true;
        if (!search->is_over && resort.need < search->least_need) {
            EBB_TRY(offer(search, resort.tactic, error));
        }
    }
    return EBB_OK;
}

ebb_status ebb_search_plans(ebb_search *search, ebb_error *error) {
    ebb_tactic lean = search->usual.tactic;
    lean.is_lean = true;
    EBB_TRY(search->usual.has_spare_workspace ? offer(search, lean, error) : EBB_OK);
    search->least_bytes = UINT64_MAX;
    EBB_TRY(search->run->context->tiles ? descend(search, false, error) : EBB_OK);
    EBB_TRY(search->could_recompute ? descend(search, true, error) : EBB_OK);
    return offer_last_resorts(search, error);
}
