#include "formats/json.h"

#include <setjmp.h>
#include <yajl/yajl_parse.h>

typedef struct parser {
    ebb_region *region;
    ebb_error *error;
    jmp_buf escape; /* YAJL cannot fail to allocate. All that it holds is in the region. */
    const char *key;
    int depth;
    ebb_json *open[EBB_JSON_MAX_DEPTH + 1]; /* the first holds the root */
    ebb_json **ends[EBB_JSON_MAX_DEPTH + 1];
} parser;

static void *checked(parser *self, void *memory) {
    if (!memory) {
        longjmp(self->escape, 1);
    }
    return memory;
}

/* Each of YAJL's blocks comes after its size. */
static void *resize_block(void *context, void *old, size_t bytes) {
    parser *self = context;
    size_t *block =
        checked(self, ebb_region_allocate(self->region, 1, sizeof bytes + bytes, self->error));
    *block++ = bytes;
    if (old) {
        const size_t old_bytes = ((const size_t *)old)[-1];
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
    }
    return block;
}

static void *allocate_block(void *context, size_t bytes) {
    return resize_block(context, NULL, bytes);
}

static void leave_block(void *context, void *block) {
    (void)context;
    (void)block;
}

static ebb_json *add(parser *self, ebb_json_kind kind) {
    ebb_json *value =
        checked(self, ebb_region_allocate(self->region, 1, sizeof *value, self->error));
    *value = (ebb_json){.kind = kind, .key = self->key};
    self->open[self->depth]->count++;
    *self->ends[self->depth] = value;
    self->ends[self->depth] = &value->next;
    return value;
}

static int on_null(void *context) {
    add(context, EBB_JSON_NULL);
    return true;
}

static int on_boolean(void *context, int value) {
    add(context, EBB_JSON_NUMBER)->number = ebb_number_of_integer(value != 0);
    return true;
}

static int on_number(void *context, const char *digits, size_t size) {
    parser *self = context;
    if (!ebb_number_parse((ebb_bytes){(const uint8_t *)digits, size},
                          &add(self, EBB_JSON_NUMBER)->number)) {
        ebb_error_set(self->error, EBB_ERROR_MODEL, "a number has %zu digits", size);
        return false;
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t size) {
    parser *self = context;
    const char *copy = checked(self, ebb_region_copy(self->region, text, size, self->error));
    add(self, EBB_JSON_STRING)->string = copy;
    return true;
}

static int on_key(void *context, const unsigned char *text, size_t size) {
    parser *self = context;
    self->key = checked(self, ebb_region_copy(self->region, text, size, self->error));
    return true;
}

static int enter(parser *self, ebb_json_kind kind) {
    if (self->depth == EBB_JSON_MAX_DEPTH) {
        ebb_error_set(self->error, EBB_ERROR_UNSUPPORTED,
                      "the JSON nests deeper than the limit of %d", EBB_JSON_MAX_DEPTH);
        return false;
    }
    ebb_json *value = add(self, kind);
    self->open[++self->depth] = value;
    self->ends[self->depth] = &value->first;
    return true;
}

static int on_object(void *context) {
    return enter(context, EBB_JSON_OBJECT);
}

static int on_array(void *context) {
    return enter(context, EBB_JSON_ARRAY);
}

static int on_end(void *context) {
    ((parser *)context)->depth--;
    return true;
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_end,
    .yajl_start_array = on_array,
    .yajl_end_array = on_end,
};

static ebb_status read_text(parser *self, ebb_bytes text) {
    yajl_alloc_funcs memory = {allocate_block, resize_block, leave_block, self};
    yajl_handle reader = yajl_alloc(&callbacks, &memory, self);
    const yajl_status status = yajl_parse(reader, text.data, text.size);
    if (status == yajl_status_client_canceled) {
        return self->error->status;
    }
    if (status != yajl_status_ok) {
        const char *reason = (const char *)yajl_get_error(reader, false, NULL, 0);
        return EBB_FAIL(self->error, EBB_ERROR_MODEL, "the JSON is damaged at byte %zu: %.*s",
                        yajl_get_bytes_consumed(reader), (int)strcspn(reason, "\n"), reason);
    }
    if (yajl_complete_parse(reader) != yajl_status_ok) {
        return EBB_FAIL(self->error, EBB_ERROR_MODEL,
                        "the JSON is truncated: it ends after %zu bytes; download or copy it again",
                        text.size);
    }
    return EBB_OK;
}

ebb_status ebb_json_parse(ebb_bytes text, ebb_region *region, const ebb_json **out_root,
                          ebb_error *error) {
    ebb_json top = {0};
    parser self = {.region = region, .error = error, .open = {&top}, .ends = {&top.first}};
    if (setjmp(self.escape)) {
        return EBB_ERROR_MEMORY;
    }
    EBB_TRY(read_text(&self, text));
    *out_root = top.first;
    return EBB_OK;
}

const ebb_json *ebb_json_member(const ebb_json *object, const char *key) {
    const ebb_json *member = object && object->kind == EBB_JSON_OBJECT ? object->first : NULL;
    while (member && strcmp(member->key, key) != 0) {
        member = member->next;
    }
    return member;
}

const ebb_json *ebb_json_at(const ebb_json *array, size_t index) {
    const ebb_json *member = ebb_json_first(array);
    for (; member && index > 0; index--) {
        member = member->next;
    }
    return member;
}
