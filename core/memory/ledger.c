#include "core/memory/ledger.h"

#include "core/base/text.h"

enum { ACCOUNTS = 4 };

/* Those that can have a limit come first, so that a refused charge never shows in the others. */
static void list_accounts(const ebb_tag *tag, ebb_account *accounts[ACCOUNTS]) {
    accounts[0] = tag->model;
    accounts[1] = tag->device;
    accounts[2] = tag->plugin;
    accounts[3] = &tag->ledger->total;
}

/* `*out_level` is what the account holds, or would hold, with the bytes added. */
static bool add_within_limit(ebb_account *account, uint64_t bytes, uint64_t *out_level) {
    uint64_t current = atomic_load(&account->current);
    do {
        *out_level = current + bytes;
        if (account->limit && *out_level > account->limit) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&account->current, &current, *out_level));
    return true;
}

static void raise_peak(ebb_account *account, uint64_t level) {
    uint64_t peak = atomic_load(&account->peak);
    while (peak < level && !atomic_compare_exchange_weak(&account->peak, &peak, level)) {
    }
}

ebb_status ebb_account_refuse(const ebb_account *account, uint64_t needed, ebb_error *error) {
    ebb_error_set(error, EBB_ERROR_MEMORY, "needs at least %s, over the %smemory limit of %s%s%s",
                  ebb_bytes_text(needed).text, account->of_model ? "model's " : "",
                  ebb_bytes_text(account->limit).text, account->device ? " on " : "",
                  account->device ? account->device : "");
    error->needed_bytes = needed;
    error->limit_bytes = account->limit;
    ebb_error_set_refusal(error, account->of_model ? EBB_REFUSED_BY_MODEL : EBB_REFUSED_BY_DEVICE);
    return EBB_ERROR_MEMORY;
}

static bool add_making_way(ebb_ledger *ledger, ebb_account *account, uint64_t bytes,
                           uint64_t *out_level) {
    if (add_within_limit(account, bytes, out_level)) {
        return true;
    }
    if (ledger->make_way && bytes <= account->limit) {
        ledger->make_way(ledger->context, account, *out_level - account->limit);
    }
    return add_within_limit(account, bytes, out_level);
}

ebb_status ebb_account_charge(ebb_ledger *ledger, ebb_account *account, ebb_purpose purpose,
                              uint64_t bytes, ebb_error *error) {
    uint64_t level = 0;
    if (!add_making_way(ledger, account, bytes, &level)) {
        return ebb_account_refuse(account, level, error);
    }
    atomic_fetch_add(&account->by_purpose[purpose], bytes);
    raise_peak(account, level);
    return EBB_OK;
}

void ebb_account_refund(ebb_account *account, ebb_purpose purpose, uint64_t bytes) {
    atomic_fetch_sub(&account->by_purpose[purpose], bytes);
    atomic_fetch_sub(&account->current, bytes);
}

static bool fault_is_due(ebb_ledger *ledger) {
    if (!ledger->first_failure) {
        return false;
    }
    const uint64_t number = atomic_fetch_add(&ledger->charges, 1) + 1;
    return number >= ledger->first_failure && number <= ledger->last_failure;
}

ebb_status ebb_ledger_charge(const ebb_tag *tag, uint64_t bytes, ebb_error *error) {
    if (!tag->ledger) {
        return EBB_OK;
    }
    if (fault_is_due(tag->ledger)) {
        return EBB_FAIL(error, EBB_ERROR_MEMORY, "allocation refused by debug.fail_allocation");
    }
    ebb_account *accounts[ACCOUNTS];
    uint64_t levels[ACCOUNTS] = {0};
    list_accounts(tag, accounts);
    for (size_t i = 0; i < ACCOUNTS; i++) {
        if (!accounts[i] || add_making_way(tag->ledger, accounts[i], bytes, &levels[i])) {
            continue;
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (accounts[earlier]) {
                atomic_fetch_sub(&accounts[earlier]->current, bytes);
            }
        }
        return ebb_account_refuse(accounts[i], levels[i], error);
    }
    for (size_t i = 0; i < ACCOUNTS; i++) {
        if (accounts[i]) {
            atomic_fetch_add(&accounts[i]->by_purpose[tag->purpose], bytes);
            raise_peak(accounts[i], levels[i]);
        }
    }
    return EBB_OK;
}

void ebb_ledger_refund(const ebb_tag *tag, uint64_t bytes) {
    if (!tag->ledger) {
        return;
    }
    ebb_account *accounts[ACCOUNTS];
    list_accounts(tag, accounts);
    /* In reverse, so that the total never holds bytes that a limit has already let go. */
    for (size_t i = ACCOUNTS; i-- > 0;) {
        if (accounts[i]) {
            ebb_account_refund(accounts[i], tag->purpose, bytes);
        }
    }
}

void ebb_ledger_repurpose(const ebb_tag *tag, ebb_purpose purpose, uint64_t bytes) {
    ebb_account *accounts[ACCOUNTS];
    list_accounts(tag, accounts);
    for (size_t i = 0; bytes && i < ACCOUNTS; i++) {
        if (accounts[i]) {
            atomic_fetch_sub(&accounts[i]->by_purpose[tag->purpose], bytes);
            atomic_fetch_add(&accounts[i]->by_purpose[purpose], bytes);
        }
    }
}

void ebb_ledger_note_untracked(const ebb_tag *tag, int64_t change) {
    ebb_account *accounts[ACCOUNTS];
    list_accounts(tag, accounts);
    for (size_t i = 0; i < ACCOUNTS; i++) {
        if (accounts[i]) {
            atomic_fetch_add(&accounts[i]->untracked, (uint64_t)change);
        }
    }
}
