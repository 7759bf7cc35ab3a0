/* The ledger: who holds how many bytes, and for what. All of it is lock-free. */
#ifndef EBB_CORE_MEMORY_LEDGER_H
#define EBB_CORE_MEMORY_LEDGER_H

#include <stdatomic.h>

#include "core/base/status.h"

typedef enum ebb_purpose {
    EBB_PURPOSE_METADATA,
    EBB_PURPOSE_WEIGHTS,
    EBB_PURPOSE_ACTIVATIONS,
    EBB_PURPOSE_WORKSPACE,
    EBB_PURPOSE_CACHE,
    EBB_PURPOSE_COUNT
} ebb_purpose;

/* The bytes of one device, plugin or model. It must outlive all that is charged to it. */
typedef struct ebb_account {
    _Atomic uint64_t current;
    _Atomic uint64_t peak;
    _Atomic uint64_t by_purpose[EBB_PURPOSE_COUNT];
    uint64_t limit; /* 0: none */
} ebb_account;

typedef struct ebb_ledger {
    ebb_account total;
    _Atomic uint64_t untracked;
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

#endif
