#include "tools/ebb/conform/kernels.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/ebb/conform/guards.h"
#include "tools/ebb/conform/monitor.h"
#include "tools/ebb/process.h"

#define BOTH_LAYOUTS (EBB_LAYOUT_BIT(EBB_LAYOUT_PLAIN) | EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST))
#define MEETING_MS 0.05

/* An instance or a state, with the allocator that it was made from. */
typedef struct holding {
    watched_allocator allocator;
    void *value;
    void (*destroy)(void *plugin, void *value);
} holding;

static const watched_kernel *kernel_of(const ebb_step *step) {
    return step->kernel_data;
}

/* The step as the core would have given it to the plugin. Each call has the whole --patience. */
static ebb_step unwrap(const ebb_step *step) {
    monitor.board->beats++;
    ebb_step plain = *step;
    plain.host = &monitor.host;
    plain.kernel_data = kernel_of(step)->real.data;
    plain.instance = step->instance ? ((const holding *)step->instance)->value : NULL;
    plain.state = step->state ? ((const holding *)step->state)->value : NULL;
    return plain;
}

static int32_t accept(const ebb_step *step) {
    const ebb_step plain = unwrap(step);
    return !kernel_of(step)->real.accept || kernel_of(step)->real.accept(&plain);
}

/* Only where the channels-last pass could have chosen that layout. */
static int32_t accept_channels_last(const ebb_step *step) {
    bool varies = false;
    for (uint32_t i = 0; i < step->input_count; i++) {
        const ebb_operand *input = step->inputs[i];
        if (input && input->rank < 0) {
            return 0;
        }
        varies |= input && !input->constant && input->layout == EBB_LAYOUT_CHANNELS_LAST;
    }
    if (!varies || !step->outputs[0] || step->outputs[0]->rank < 3 || !accept(step)) {
        return 0;
    }
    monitor.seen.could_be_channels_last = true;
    return monitor.now.channels_last;
}

static holding *hold(ebb_allocator *allocator, void (*destroy)(void *plugin, void *value)) {
    holding *held = malloc(sizeof *held);
    if (held) {
        *held = (holding){allocator_watch(allocator), NULL, destroy};
    }
    return held;
}

static ebb_status hand_over(holding *held, ebb_status status, void **out_value) {
    if (status == EBB_OK) {
        *out_value = held;
    } else {
        free(held);
    }
    return status;
}

static void let_go(void *plugin, void *value) {
    holding *held = value;
    if (held->destroy) {
        held->destroy(plugin, held->value);
    }
    free(held);
}

static ebb_status create(const ebb_step *step, ebb_allocator *allocator, ebb_created *out_created,
                         ebb_error *error) {
    const ebb_kernel *real = &kernel_of(step)->real;
    const ebb_step plain = unwrap(step);
    holding *held = hold(allocator, real->destroy);
    if (!held) {
        return OUT_OF_MEMORY(error);
    }
    const ebb_status status = real->create(&plain, &held->allocator.face, out_created, error);
    held->value = out_created->instance;
    return hand_over(held, status, &out_created->instance);
}

/* The lesser shares are those of a workspace limit, and of a plan that must be lean. */
static ebb_status measure(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    const ebb_kernel *real = &kernel_of(step)->real;
    ebb_step plain = unwrap(step);
    monitor.workspace_limit = step->workspace_bytes;
    TRY(real->measure(&plain, out_needs, error));
    const uint64_t least = out_needs->least_workspace_bytes;
    if (out_needs->preferred_workspace_bytes <= least) {
        return EBB_OK;
    }
    monitor.seen.could_have_less_workspace = true;
    if (monitor.now.workspace == LEAST_SHARE) {
        out_needs->preferred_workspace_bytes = 0;
    } else if (monitor.now.workspace == HALFWAY_SHARE) {
        plain.workspace_bytes = least + (out_needs->preferred_workspace_bytes - least + 1) / 2;
        *out_needs = (ebb_needs){.struct_size = sizeof *out_needs};
        TRY(real->measure(&plain, out_needs, error));
        if (out_needs->preferred_workspace_bytes > plain.workspace_bytes) {
            out_needs->preferred_workspace_bytes = plain.workspace_bytes;
        }
    }
    return EBB_OK;
}

/* The step does not say what `measure` declared for it, so that is asked again. */
static ebb_status specialize(const ebb_step *step, ebb_allocator *allocator, void **out_state,
                             ebb_error *error) {
    const watched_kernel *kernel = kernel_of(step);
    ebb_step planned = *step;
    planned.workspace_bytes = monitor.workspace_limit;
    ebb_needs needs = {.struct_size = sizeof needs};
    TRY(measure(&planned, &needs, error));
    holding *held = hold(allocator, kernel->real.destroy_state);
    if (!held) {
        return OUT_OF_MEMORY(error);
    }
    monitor.has_specialized = true;
    const ebb_step plain = unwrap(step);
    const ebb_status status =
        kernel->real.specialize(&plain, &held->allocator.face, &held->value, error);
    if (held->allocator.given_bytes > needs.state_bytes) {
        check_break(
            board_current(monitor.board), RULE_STATE,
            "%s takes %" PRIu64 " bytes in specialize, but measure gave %" PRIu64 " as state_bytes",
            kernel->record->op.text, (uint64_t)held->allocator.given_bytes, needs.state_bytes);
    }
    return hand_over(held, status, out_state);
}

/* A small step is over before another thread begins its own, unless they wait for each other. */
static void meet_another_run(void) {
    static _Atomic unsigned arrivals;
    const unsigned mine = ++arrivals;
    const double end = now_ms() + MEETING_MS;
    while (mine % 2 && arrivals == mine && now_ms() < end) {
    }
}

static ebb_status output_shapes(const ebb_step *step, ebb_result_shape *const *out_shapes,
                                ebb_error *error) {
    const watched_kernel *kernel = kernel_of(step);
    const ebb_step plain = unwrap(step);
    return monitor.now.concurrent ? kernel->real.output_shapes(&plain, out_shapes, error)
                                  : guards_call(kernel, &plain, out_shapes, error);
}

static ebb_status run(const ebb_step *step, ebb_error *error) {
    const watched_kernel *kernel = kernel_of(step);
    const ebb_step plain = unwrap(step);
    if (monitor.now.concurrent) {
        meet_another_run();
        return kernel->real.run(&plain, error);
    }
    kernel->record->latest = board_current(monitor.board);
    return guards_call(kernel, &plain, NULL, error);
}

ebb_status kernel_register(const ebb_host *core, const watched_kernel *kernel, ebb_error *error) {
    ebb_kernel face = kernel->real;
    face.data = kernel;
    face.accept = accept;
    face.create = face.create ? create : NULL;
    face.destroy = let_go;
    face.measure = face.measure ? measure : NULL;
    face.specialize = face.specialize ? specialize : NULL;
    face.destroy_state = let_go;
    face.output_shapes = face.output_shapes ? output_shapes : NULL;
    face.run = run;
    /* The core converts around a kernel that is channels-last only, so a twin gets that layout. */
    if ((face.layouts & BOTH_LAYOUTS) == BOTH_LAYOUTS &&
        strcmp(kernel->record->op.text, "ebb.Reorder") != 0) {
        ebb_kernel twin = face;
        twin.layouts = EBB_LAYOUT_BIT(EBB_LAYOUT_CHANNELS_LAST);
        twin.accept = accept_channels_last;
        TRY(core->add_kernel(core, &twin, error));
    }
    return core->add_kernel(core, &face, error);
}
