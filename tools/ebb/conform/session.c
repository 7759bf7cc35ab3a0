#include "tools/ebb/conform/session.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "tools/ebb/conform/monitor.h"
#include "tools/ebb/settings.h"

static ebb_status put_plugin_first(ebb_settings *settings, const char *path, ebb_error *error) {
    const char *others = ebb_settings_get(settings, "runtime.plugins");
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", path, others ? "," : "", others ? others : "") < 0) {
        return OUT_OF_MEMORY(error);
    }
    const ebb_status status = ebb_settings_set(settings, "runtime.plugins", list, error);
    free(list);
    return status;
}

static ebb_dtype precision_type(const char *precision) {
    if (!precision || strcasecmp(precision, "fp32") == 0) {
        return EBB_FLOAT32;
    }
    return strcasecmp(precision, "bf16") == 0 ? EBB_BFLOAT16 : EBB_FLOAT16;
}

static ebb_status start_runtime(session *self, ebb_settings *settings, ebb_error *error) {
    const inquiry *asked = self->inquiry;
    const char *name = asked->board->plugin_name.text;
    TRY(settings_fill(settings, asked->line, error));
    if (*name && !settings_are_verbose(asked->line)) { /* the first session has shown them */
        ebb_settings_set_logger(settings, NULL, NULL);
    }
    TRY(put_plugin_first(settings, self->is_monitored ? asked->relay : asked->plugin, error));
    TRY(ebb_settings_set(settings, "runtime.backends", *name ? name : "ref", error));
    /* So that work is shared, and unevenly, on any machine. */
    if (!ebb_settings_get(settings, "runtime.threads")) {
        TRY(ebb_settings_set(settings, "runtime.threads", "3", error));
    }
    /* Or a device might be giving pages back on another thread, and be taken for the kernel. */
    TRY(ebb_settings_set(settings, "memory.release_after", "never", error));
    self->precision = precision_type(ebb_settings_get(settings, "runtime.precision"));
    return ebb_runtime_create(settings, &self->runtime, error);
}

ebb_status session_open(const inquiry *asked, bool is_monitored, session *out_session,
                        ebb_error *error) {
    *out_session = (session){asked, board_current(asked->board), is_monitored, EBB_FLOAT32, NULL};
    asked->board->beats++;
    TRY(is_monitored ? monitor_attach(asked->board, asked->plugin, asked->relay, error) : EBB_OK);
    ebb_settings *settings = NULL;
    TRY(ebb_settings_create(&settings, error));
    const ebb_status status = start_runtime(out_session, settings, error);
    ebb_settings_release(settings);
    return status;
}

void session_drop_states(const session *self) {
    if (monitor.has_specialized) { /* a trim also takes streams, which are slow to make */
        ebb_runtime_trim(self->runtime, EBB_TRIM_CACHES);
    }
}

leftovers session_close(session *self) {
    self->inquiry->board->beats++;
    leftovers left = {.ledger_bytes = ebb_runtime_release(self->runtime)};
    self->runtime = NULL;
    left.heap_bytes = self->is_monitored ? monitor_detach() : 0;
    return left;
}

void leftovers_judge(leftovers left, leftovers known, check *current, rule leaking) {
    if (left.ledger_bytes > known.ledger_bytes) {
        check_break(current, leaking,
                    "%" PRIu64 " bytes from the host's allocator are still held after close",
                    left.ledger_bytes - known.ledger_bytes);
    }
    if (left.heap_bytes > known.heap_bytes) {
        check_break(current, leaking, "%" PRIu64 " bytes from malloc are never freed",
                    left.heap_bytes - known.heap_bytes);
    }
}

void session_end(session *self, rule leaking) {
    leftovers_judge(session_close(self), self->inquiry->board->left_by_open, self->check, leaking);
}
