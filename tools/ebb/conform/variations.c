#include "tools/ebb/conform/variations.h"

#include <inttypes.h>

#include "tools/ebb/conform/concurrency.h"
#include "tools/ebb/conform/monitor.h"

/* Smaller inputs than these leave the planner nothing to cut. */
enum { LEAST_TILED_BYTES = 256 << 10 };

static rule rule_at_stake(const check *current) {
    return current->at_stake ? current->at_stake : RULE_RESULTS;
}

/* Says what comes next, so that a failure or a crash is put down to it. */
static void announce(session *in, rule at_stake, conditions wanted) {
    static const char *const shares[] = {[PREFERRED_SHARE] = "",
                                         [HALFWAY_SHARE] = ", with less workspace than it prefers",
                                         [LEAST_SHARE] = ", with its least workspace"};
    phrase words = {0};
    phrase_add(&words, "%s%s", wanted.channels_last ? ", channels-last" : "",
               shares[wanted.workspace]);
    if (wanted.overwritten) {
        phrase_add(&words, ", with output 0 over input %d", __builtin_ctz(wanted.overwritten));
    }
    if (wanted.refused_allocation) {
        phrase_add(&words, ", with its allocation %" PRIu64 " refused", wanted.refused_allocation);
    }
    phrase_add(&words, "%s%s", wanted.concurrent ? ", on several threads at once" : "",
               at_stake == RULE_TILES ? ", under its least memory limit" : "");
    in->check->variation = (phrase){0};
    if (wanted.refused_allocation) { /* that may end in load, before any step */
        in->check->step = (phrase){0};
    }
    phrase_add(&in->check->variation, "%s", *words.text ? words.text + 2 : "");
    in->check->at_stake = at_stake;
    in->inquiry->board->beats++;
    monitor_set(wanted);
}

static ebb_status judge(const session *in, ebb_status status, const ebb_error *error) {
    if (status != EBB_OK) {
        check_break(in->check, rule_at_stake(in->check), "%s", error->message);
    }
    return in->check->broken ? ERROR_CHECK : EBB_OK;
}

static ebb_status load_and_run(session *in, const specimen *one, uint64_t limit, ebb_error *error) {
    ebb_model *model = NULL;
    TRY(specimen_load(in, one, limit, false, &model, error));
    const ebb_status status = specimen_run(one, model, error);
    ebb_model_release(model);
    return status;
}

static ebb_status try_once(session *in, const specimen *one, rule at_stake, conditions wanted) {
    ebb_error error = {0};
    announce(in, at_stake, wanted);
    return judge(in, load_and_run(in, one, 0, &error), &error);
}

/* Notes in `out_usual` what the first and usual run showed. */
static ebb_status try_layout(session *in, const specimen *one, bool channels_last,
                             sightings *out_usual) {
    const conditions usual = {.channels_last = channels_last};
    TRY(try_once(in, one, channels_last ? RULE_LAYOUTS : NO_RULE, usual));
    *out_usual = monitor.seen;
    for (uint32_t rest = out_usual->overwritable; rest; rest &= rest - 1) {
        conditions wanted = usual;
        wanted.overwritten = rest & -rest;
        TRY(try_once(in, one, RULE_IN_PLACE, wanted));
    }
    for (workspace_share share = LEAST_SHARE;
         out_usual->could_have_less_workspace && share != PREFERRED_SHARE; share--) {
        conditions wanted = usual;
        wanted.workspace = share;
        TRY(try_once(in, one, RULE_WORKSPACE, wanted));
    }
    return EBB_OK;
}

/* Each refusal says how much it needed, which leads to a limit that is enough. That may leave room
 * to run whole, so the gap to the last refused one is then halved until it is small. */
static ebb_status try_tiles(session *in, const specimen *one) {
    uint64_t input_bytes = 0;
    for (size_t i = 0; i < one->data.input_count; i++) {
        input_bytes += ebb_tensor_bytes(one->data.inputs[i]);
    }
    if (input_bytes < LEAST_TILED_BYTES) {
        return EBB_OK;
    }
    const uint64_t margin = input_bytes / 4;
    uint64_t limit = margin, refused = 0, enough = 0;
    while (!enough || enough > refused + margin) {
        ebb_error error = {0};
        announce(in, RULE_TILES, (conditions){0});
        const ebb_status status = load_and_run(in, one, limit, &error);
        if (status == EBB_ERROR_MEMORY && error.limit_bytes == limit) {
            refused = limit;
        } else {
            TRY(judge(in, status, &error));
            enough = limit;
        }
        limit = enough ? (refused + enough) / 2 : error.needed_bytes + limit / 16;
    }
    return EBB_OK;
}

ebb_status specimen_vary(session *in, const specimen *one) {
    sightings usual, channels_last;
    TRY(try_layout(in, one, false, &usual));
    TRY(usual.could_be_channels_last ? try_layout(in, one, true, &channels_last) : EBB_OK);
    ebb_error error = {0};
    announce(in, RULE_CONCURRENCY, (conditions){.concurrent = true});
    TRY(judge(in, specimen_run_concurrently(in, one, &error), &error));
    TRY(try_tiles(in, one));
    announce(in, NO_RULE, (conditions){0});
    return EBB_OK;
}

/* A plugin that does without the memory must still be right, and one that fails a run must leave
 * the model usable. */
static ebb_status try_refusal(session *in, const specimen *one, ebb_error *error) {
    ebb_model *model = NULL;
    ebb_status status = specimen_load(in, one, 0, false, &model, error);
    status = status == EBB_OK ? specimen_run(one, model, error) : status;
    if (status == EBB_ERROR_MEMORY && monitor.seen.was_refused) {
        status = model ? specimen_run(one, model, error) : EBB_OK;
    } else if (status != EBB_OK && status != ERROR_CHECK) {
        error_prefix(error, "it fails, but not with EBB_ERROR_MEMORY");
    }
    ebb_model_release(model);
    return status;
}

ebb_status specimen_starve(session *in, const specimen *one) {
    uint64_t refused = 0;
    do {
        ebb_error error = {0};
        session_drop_states(in);
        announce(in, RULE_ALLOCATION_FAILURE, (conditions){.refused_allocation = ++refused});
        TRY(judge(in, try_refusal(in, one, &error), &error));
    } while (monitor.seen.was_refused);
    announce(in, RULE_ALLOCATION_FAILURE, (conditions){0});
    return EBB_OK;
}
