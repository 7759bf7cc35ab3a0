/* The ledger's live figures, and trim. */
#include "api/entry.h"
#include "api/runtime.h"

static ebb_memory_usage usage_of(const ebb_account *account) {
    ebb_memory_usage usage = {sizeof usage,       account->current, account->peak,
                              account->untracked, account->limit,   {0}};
    /* Another thread may be between raising the one and the other. */
    usage.peak_bytes =
        usage.peak_bytes < usage.current_bytes ? usage.current_bytes : usage.peak_bytes;
    for (size_t purpose = 0; purpose < EBB_MAX_PURPOSES; purpose++) {
        usage.purpose_bytes[purpose] = account->by_purpose[purpose];
    }
    return usage;
}

void ebb_runtime_memory(const ebb_runtime *runtime, ebb_memory_usage *out_usage) {
    ebb_memory_usage usage = usage_of(&runtime->engine.ledger.total);
    usage.struct_size = out_usage->struct_size;
    usage.limit_bytes = runtime->engine.host.account.limit;
    ebb_copy_common(out_usage, usage.struct_size, &usage, sizeof usage);
}

typedef struct visitor {
    ebb_account_visitor visit;
    void *user;
} visitor;

static void pass_on(void *context, const char *kind, const char *name, uint64_t id,
                    const ebb_account *account) {
    const visitor *self = context;
    const ebb_memory_usage usage = usage_of(account);
    self->visit(self->user, &(ebb_account_info){kind, name, id, &usage});
}

void ebb_runtime_visit_memory(ebb_runtime *runtime, ebb_account_visitor visit, void *user) {
    ebb_engine *engine = &runtime->engine;
    visitor self = {visit, user};
    pass_on(&self, "device", engine->host.definition.name, 0, &engine->host.account);
    ebb_registry_visit_accounts(&engine->registry, pass_on, &self);
}

uint64_t ebb_runtime_trim(ebb_runtime *runtime, uint32_t flags) {
    return ebb_scheduler_trim(&runtime->engine.scheduler, flags & EBB_TRIM_CACHES);
}
