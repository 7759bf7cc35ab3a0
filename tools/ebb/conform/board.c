#include "tools/ebb/conform/board.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

const char *rule_name(rule which) {
    static const char *const names[] = {
        [RULE_RESULTS] = "results",
        [RULE_LAYOUTS] = "layouts",
        [RULE_IN_PLACE] = "in-place",
        [RULE_TILES] = "tiles",
        [RULE_GUARDS] = "guard-bytes",
        [RULE_INPUTS] = "inputs-unchanged",
        [RULE_OUTPUTS] = "outputs-written",
        [RULE_WORKSPACE] = "workspace",
        [RULE_STATE] = "state-bytes",
        [RULE_NO_ALLOCATION] = "no-allocation",
        [RULE_CONCURRENCY] = "concurrency",
        [RULE_ALLOCATION_FAILURE] = "allocation-failure",
        [RULE_DEVICE] = "device",
        [RULE_LEAKS] = "leaks",
        [RULE_UNLOAD] = "unload",
        [RULE_EXPORTS] = "exports",
        [RULE_CASES] = "cases",
        [RULE_CRASH] = "crash",
        [RULE_HANG] = "hang",
    };
    return names[which];
}

static size_t board_bytes(size_t case_count) {
    return sizeof(board) + (MOST_KERNELS + case_count + CHECK_UNLOAD + 1) * sizeof(check);
}

board *board_create(size_t case_count) {
    board *all = mmap(NULL, board_bytes(case_count), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return all == MAP_FAILED ? NULL : all;
}

void board_destroy(board *all, size_t case_count) {
    munmap(all, board_bytes(case_count));
}

check *board_add(board *all, check_kind kind, const char *name) {
    check *added = &all->checks[all->check_count++];
    added->kind = kind;
    added->name = name;
    return added;
}

void board_advance(board *all) {
    check *ended = board_current(all);
    for (kernel_record *kernel = all->kernels; kernel < all->kernels + all->kernel_count;
         kernel++) {
        if (kernel->latest == ended) {
            ended->involves_plugin = true;
            kernel->is_proven |= !ended->broken;
            kernel->failed = ended->broken ? ended : kernel->failed;
        }
    }
    all->current++;
}

void check_break(check *failed, rule which, const char *format, ...) {
    rule none = NO_RULE;
    if (atomic_compare_exchange_strong(&failed->broken, &none, which)) {
        va_list values;
        va_start(values, format);
        vsnprintf(failed->reason.message, sizeof failed->reason.message, format, values);
        va_end(values);
    }
}
