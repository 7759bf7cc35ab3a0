/* Exporters work a size out again wherever it is used, and the planner would do so too for every
 * new shape. This keeps the first of the nodes that are sure to give the same few integers. */
#include "core/base/text.h"
#include "core/passes/list.h"

enum { MOST_KEY_WORDS = 96, SLOTS_FOR_A_NODE = 4 };

/* All that decides a node's result. */
typedef struct key {
    size_t count; /* above MOST_KEY_WORDS if that did not fit */
    int64_t words[MOST_KEY_WORDS];
} key;

/* A hash table in which a newcomer takes the slot: a collision costs a merge, and never time. */
typedef struct slot {
    const ebb_node *node;
    uint32_t stretch;
} slot;

static void add_word(key *self, int64_t word) {
    if (self->count < MOST_KEY_WORDS) {
        self->words[self->count] = word;
    }
    self->count++;
}

static void add_bytes(key *self, const void *bytes, size_t size) {
    add_word(self, (int64_t)size);
    for (size_t at = 0; at < size && self->count <= MOST_KEY_WORDS; at += sizeof(int64_t)) {
        int64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        add_word(self, word);
    }
}

static void add_dims(key *self, const ebb_shape *shape) {
    add_bytes(self, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
}

/* Whether each dim is a number or a symbol. */
static bool is_named(const ebb_shape *shape) {
    return ebb_shape_equal(shape, shape);
}

static void add_input(key *self, const ebb_node *node, const ebb_value *input) {
    enum { ABSENT = -1, BY_DIMS = -2, BY_CONTENT = -3 };
    if (!input) {
        add_word(self, ABSENT);
    } else if (ebb_node_has(node, EBB_SCHEMA_SHAPE_ONLY) && is_named(&input->tensor.shape)) {
        add_word(self, BY_DIMS);
        add_dims(self, &input->tensor.shape);
    } else if (input->tensor.data) {
        add_word(self, BY_CONTENT);
        add_word(self, input->tensor.dtype);
        add_dims(self, &input->tensor.shape);
        add_bytes(self, input->tensor.data, ebb_tensor_size(&input->tensor));
    } else {
        add_word(self, input->id);
    }
}

static void add_attribute(key *self, const ebb_attribute *attribute) {
    const size_t count = (size_t)attribute->count;
    add_bytes(self, attribute->name, strlen(attribute->name));
    if (attribute->ints) {
        add_bytes(self, attribute->ints, count * sizeof *attribute->ints);
    } else if (attribute->floats) {
        add_bytes(self, attribute->floats, count * sizeof *attribute->floats);
    } else if (attribute->string) {
        add_bytes(self, attribute->string, strlen(attribute->string));
    }
}

static bool write_key(const ebb_node *node, key *out_key) {
    out_key->count = 0;
    add_bytes(out_key, node->op.name, strlen(node->op.name));
    add_word(out_key, node->input_count);
    for (uint32_t i = 0; i < node->input_count; i++) {
        add_input(out_key, node, node->inputs[i]);
    }
    for (uint32_t i = 0; i < node->op.attribute_count; i++) {
        add_attribute(out_key, node->op.attributes[i]);
    }
    return out_key->count <= MOST_KEY_WORDS;
}

static bool has_key(const ebb_node *node, const key *wanted) {
    key own;
    return write_key(node, &own) && own.count == wanted->count &&
           memcmp(own.words, wanted->words, own.count * sizeof *own.words) == 0;
}

static bool gives_a_few_integers(const ebb_node *node) {
    if (node->folded || node->unrunnable || node->output_count != 1 || node->schema->domain ||
        ebb_node_has(node, EBB_SCHEMA_RANDOM)) {
        return false;
    }
    const ebb_tensor *result = &node->outputs[0]->tensor;
    return !ebb_dtype_is_float(result->dtype) && ebb_shape_is_small(&result->shape);
}

ebb_status ebb_pass_merge_shape_arithmetic(const ebb_placer *placer, ebb_graph *graph,
                                           ebb_error *error) {
    (void)placer;
    size_t slot_count = 1;
    for (const ebb_node *node = graph->first; node; node = node->next) {
        slot_count += gives_a_few_integers(node) ? SLOTS_FOR_A_NODE : 0;
    }
    slot *slots = ebb_allocate_zeroed(graph->module->region.tag, slot_count, sizeof *slots, error);
    if (!slots) {
        return EBB_ERROR_MEMORY;
    }
    /* These nodes end a stage, and a value costs more to carry over than to work out again. */
    const uint32_t ends_stretch = EBB_SCHEMA_CONTROL | EBB_SCHEMA_SIZED_BY_DATA;
    uint32_t stretch = 0;
    for (ebb_node *node = graph->first; node; node = node->next) {
        key own;
        if (ebb_node_has(node, ends_stretch)) {
            stretch++;
        } else if (gives_a_few_integers(node) && write_key(node, &own)) {
            slot *found =
                &slots[ebb_hash_bytes(own.words, own.count * sizeof *own.words) % slot_count];
            if (found->node && found->stretch == stretch && has_key(found->node, &own)) {
                ebb_value_replace_uses(node->outputs[0], found->node->outputs[0]);
                ebb_node_remove(node);
            } else {
                *found = (slot){node, stretch};
            }
        }
    }
    ebb_free(slots);
    return EBB_OK;
}
