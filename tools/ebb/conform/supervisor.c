#include "tools/ebb/conform/supervisor.h"

#include <inttypes.h>
#include <unistd.h>

#include "tools/ebb/child.h"
#include "tools/ebb/conform/life_checks.h"
#include "tools/ebb/conform/op_checks.h"
#include "tools/ebb/settings.h"

/* One child goes on while all is well, since a vendor's library may take seconds to start. After a
 * failure its memory cannot be trusted, and for unloading it must not have held the plugin. */
_Noreturn static void be_child(const inquiry *asked) {
    static void (*const performers[])(const inquiry *) = {
        [CHECK_OPEN] = check_open,   [CHECK_EXPORTS] = check_exports,
        [CHECK_OP] = check_models,   [CHECK_FAILED_OPEN] = check_failed_open,
        [CHECK_CASE] = check_models, [CHECK_UNLOAD] = check_unload,
    };
    board *all = asked->board;
    for (bool goes_on = true; goes_on;) {
        const check *current = board_current(all);
        if (settings_are_verbose(asked->line)) {
            print_message("info", "checking %s", current->name);
        }
        performers[current->kind](asked);
        all->beats++;
        board_advance(all);
        goes_on = all->current < all->check_count && !current->broken &&
                  board_current(all)->kind != CHECK_UNLOAD;
    }
    all->child_is_done = true;
    _exit(0);
}

static void blame(check *current, const child *checker) {
    if (checker->state == STALLED) {
        check_break(current, current->at_stake ? current->at_stake : RULE_HANG,
                    "no call returns within the --patience of %" PRId64 " s",
                    checker->patience_seconds);
    } else {
        check_break(current, current->at_stake ? current->at_stake : RULE_CRASH, "%s",
                    child_ending(checker).text);
    }
}

ebb_status supervise_checks(const inquiry *asked, ebb_error *error) {
    board *all = asked->board;
    while (all->current < all->check_count) {
        all->child_is_done = false;
        child checker = {.beats = &all->beats, .patience_seconds = asked->patience_seconds};
        if (child_fork(&checker)) {
            be_child(asked);
        }
        while (child_tick(&checker)) {
        }
        TRY(child_check(&checker, error));
        if (!all->child_is_done && all->current < all->check_count) {
            blame(board_current(all), &checker);
            board_advance(all);
        }
    }
    *error = all->error;
    return all->refusal;
}
