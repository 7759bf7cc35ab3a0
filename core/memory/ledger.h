/* The ledger: who holds how many bytes, and for what. Charging and reading take no lock. */
#ifndef EBB_CORE_MEMORY_LEDGER_H
#define EBB_CORE_MEMORY_LEDGER_H

#include <stdatomic.h>

#include "core/base/status.h"

/* The bytes of one device, plugin or model. It must outlive all that is charged to it. */
typedef struct ebb_account {
    _Atomic uint64_t current;
    _Atomic uint64_t peak;
    _Atomic uint64_t by_purpose[EBB_MAX_PURPOSES];
    _Atomic uint64_t untracked;
    uint64_t limit; /* 0: none */
    bool of_model;
    const char *device; /* for messages: the name of the device whose it is, unless the host's */
} ebb_account;

typedef struct ebb_ledger {
    ebb_account total;
    /* Optional: frees what can be spared, when `account` is `shortfall` bytes over its limit. It
     * takes the locks of caches and lanes, so nothing may be allocated while one of those is held.
     */
    void (*make_way)(void *context, const ebb_account *account, uint64_t shortfall);
    void *context;
    /* Fault injection: of the charges, counted from 1, those in this range are refused. */
    _Atomic uint64_t charges;
    uint64_t first_failure;
    uint64_t last_failure;
} ebb_ledger;

/* Where a block is counted. Any pointer may be NULL; without a ledger it is not counted at all,
 * as befits what belongs to the caller. */
typedef struct ebb_tag {
    ebb_ledger *ledger;
    ebb_account *device;
    ebb_account *plugin;
    ebb_account *model;
    ebb_purpose purpose;
} ebb_tag;

static inline ebb_tag ebb_tag_for(ebb_tag tag, ebb_purpose purpose) {
    tag.purpose = purpose;
    return tag;
}

/* Charges every account of the tag, or none if that would pass a limit. */
EBB_MUST_CHECK ebb_status ebb_ledger_charge(const ebb_tag *tag, uint64_t bytes, ebb_error *error);
void ebb_ledger_refund(const ebb_tag *tag, uint64_t bytes);

/* The same for one account alone, for bytes that the ledger has already. */
EBB_MUST_CHECK ebb_status ebb_account_charge(ebb_ledger *ledger, ebb_account *account,
                                             ebb_purpose purpose, uint64_t bytes, ebb_error *error);
void ebb_account_refund(ebb_account *account, ebb_purpose purpose, uint64_t bytes);

/* Counts bytes that were charged with this tag under another purpose. */
void ebb_ledger_repurpose(const ebb_tag *tag, ebb_purpose purpose, uint64_t bytes);

/* Adds to, or takes from, the estimate of what libraries hold outside the ledger. */
void ebb_ledger_note_untracked(const ebb_tag *tag, int64_t change);

/* Fills in the error for a need that is over the account's limit. */
ebb_status ebb_account_refuse(const ebb_account *account, uint64_t needed, ebb_error *error);

/* Which limit an error came from, if waiting for other runs to end could help. */
typedef enum ebb_refusal {
    EBB_REFUSED_FOR_GOOD,
    EBB_REFUSED_BY_DEVICE,
    EBB_REFUSED_BY_MODEL
} ebb_refusal;

static inline ebb_refusal ebb_error_refusal(const ebb_error *error) {
    return (ebb_refusal)error->reserved[0];
}

static inline void ebb_error_set_refusal(ebb_error *error, ebb_refusal refusal) {
    error->reserved[0] = refusal;
}

#endif
