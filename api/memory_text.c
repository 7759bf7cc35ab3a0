/* The live figures as JSON and as Prometheus text. It allocates nothing, so that it still works
 * when memory is short, and so it cannot use a JSON library. */
#include <inttypes.h>
#include <stdio.h>

#include "api/entry.h"

typedef struct writer {
    char *buffer;
    size_t capacity;
    size_t length;
    const struct metric *metric; /* the one that is being written */
    const char *separator;
} writer;

EBB_PRINTF(2, 3) static void put(writer *self, const char *format, ...) {
    const size_t room = self->length < self->capacity ? self->capacity - self->length : 0;
    va_list arguments;
    va_start(arguments, format);
    self->length +=
        (size_t)vsnprintf(room ? self->buffer + self->length : NULL, room, format, arguments);
    va_end(arguments);
}

/* The bytes of the printable UTF-8 character at `text`, or 0 if there is none. */
static int character_bytes(const unsigned char *text) {
    static const uint32_t least[] = {0, ' ', 0xa0, 0x800, 0x10000};
    const int count = text[0] < 0x80   ? 1
                      : text[0] < 0xc0 ? 0
                      : text[0] < 0xe0 ? 2
                      : text[0] < 0xf0 ? 3
                                       : 4;
    uint32_t code = text[0] & (0xffU >> count);
    for (int i = 1; i < count; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= least[count] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? count : 0;
}

/* A quoted string that is valid in both formats. What is not text becomes '?'. */
static void put_quoted(writer *self, const char *text) {
    put(self, "\"");
    while (*text) {
        const int count = character_bytes((const unsigned char *)text);
        put(self, "%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", count ? count : 1,
            count ? text : "?");
        text += count ? count : 1;
    }
    put(self, "\"");
}

static const struct metric {
    const char *name;
    size_t offset;
    const char *help;
} metrics[] = {
    {"current_bytes", offsetof(ebb_memory_usage, current_bytes), "Bytes in the ledger now"},
    {"peak_bytes", offsetof(ebb_memory_usage, peak_bytes), "The most that the ledger has held"},
    {"untracked_bytes", offsetof(ebb_memory_usage, untracked_bytes),
     "An estimate of what libraries hold outside the ledger"},
    {"limit_bytes", offsetof(ebb_memory_usage, limit_bytes), "The limit, or 0 for none"},
};

static uint64_t figure(const ebb_memory_usage *usage, const struct metric *metric) {
    uint64_t bytes = 0;
    memcpy(&bytes, (const char *)usage + metric->offset, sizeof bytes);
    return bytes;
}

static void put_json_figures(writer *self, const ebb_memory_usage *usage) {
    for (size_t i = 0; i < EBB_COUNT_OF(metrics); i++) {
        put(self, "\"%s\":%" PRIu64 ",", metrics[i].name, figure(usage, &metrics[i]));
    }
    put(self, "\"purpose_bytes\":{");
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        put(self, "%s\"%s\":%" PRIu64, purpose ? "," : "", ebb_purpose_name(purpose),
            usage->purpose_bytes[purpose]);
    }
    put(self, "}");
}

static void put_json_account(void *user, const ebb_account_info *account) {
    writer *self = user;
    put(self, "%s{\"kind\":\"%s\",\"id\":%" PRIu64 ",\"name\":", self->separator, account->kind,
        account->id);
    put_quoted(self, account->name);
    put(self, ",");
    put_json_figures(self, account->usage);
    put(self, "}");
    self->separator = ",";
}

static void put_json(writer *self, ebb_runtime *runtime, const ebb_memory_usage *total) {
    put(self, "{");
    put_json_figures(self, total);
    put(self, ",\"accounts\":[");
    ebb_runtime_visit_memory(runtime, put_json_account, self);
    put(self, "]}\n");
}

/* All of a sample but its last label and its value. */
static void start_sample(writer *self, const char *metric, const ebb_account_info *account) {
    put(self, "ebb_memory_%s{kind=\"%s\",id=\"%" PRIu64 "\",name=", metric, account->kind,
        account->id);
    put_quoted(self, account->name);
}

static void put_samples(void *user, const ebb_account_info *account) {
    writer *self = user;
    if (self->metric) {
        start_sample(self, self->metric->name, account);
        put(self, "} %" PRIu64 "\n", figure(account->usage, self->metric));
    }
    for (ebb_purpose purpose = 0; !self->metric && ebb_purpose_name(purpose); purpose++) {
        start_sample(self, "purpose_bytes", account);
        put(self, ",purpose=\"%s\"} %" PRIu64 "\n", ebb_purpose_name(purpose),
            account->usage->purpose_bytes[purpose]);
    }
}

/* The samples of one metric must stand together. */
static void put_prometheus(writer *self, ebb_runtime *runtime, const ebb_memory_usage *total) {
    for (size_t i = 0; i <= EBB_COUNT_OF(metrics); i++) {
        self->metric = i < EBB_COUNT_OF(metrics) ? &metrics[i] : NULL;
        const char *name = self->metric ? self->metric->name : "purpose_bytes";
        put(self, "# HELP ebb_memory_%s %s.\n# TYPE ebb_memory_%s gauge\n", name,
            self->metric ? self->metric->help : "Bytes in the ledger now, by purpose", name);
        put_samples(self, &(ebb_account_info){"runtime", "", 0, total});
        ebb_runtime_visit_memory(runtime, put_samples, self);
    }
}

size_t ebb_runtime_memory_text(ebb_runtime *runtime, ebb_text_format format, char *buffer,
                               size_t capacity) {
    writer self = {.buffer = buffer, .capacity = capacity, .separator = ""};
    ebb_memory_usage total = {.struct_size = sizeof total};
    ebb_runtime_memory(runtime, &total);
    put(&self, "%s", "");
    if (format == EBB_TEXT_JSON) {
        put_json(&self, runtime, &total);
    } else if (format == EBB_TEXT_PROMETHEUS) {
        put_prometheus(&self, runtime, &total);
    }
    return self.length;
}
