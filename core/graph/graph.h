/* The IR: SSA over ONNX's newest operator meanings. Importers build it, passes rewrite it, and
 * after load it is read-only. Everything in it lives in the module's region, so a failure while
 * building needs no clean-up but ebb_module_destroy. */
#ifndef EBB_CORE_GRAPH_GRAPH_H
#define EBB_CORE_GRAPH_GRAPH_H

#include "core/graph/schema.h"

#define EBB_MAX_NODES 4000000  /* in a module, bodies and what passes add included */
#define EBB_MAX_OPERANDS 65536 /* inputs, or outputs, of one node or graph */
#define EBB_MAX_ATTRIBUTES 256 /* of one node */
#define EBB_MAX_NESTING 64     /* bodies within bodies */

typedef struct ebb_module ebb_module;
typedef struct ebb_graph ebb_graph;
typedef struct ebb_node ebb_node;
typedef struct ebb_value ebb_value;

/* Where a constant's little-endian bytes lie until the end of load. They need no alignment. */
typedef struct ebb_blob {
    const void *memory; /* if NULL: at `offset` in the file `path` */
    const char *path;   /* if NULL too: at `offset` in the module's `file` */
    uint64_t offset;
} ebb_blob;

typedef struct ebb_use {
    ebb_node *node;
    uint32_t index;
    struct ebb_use *next;
    struct ebb_use *previous;
} ebb_use;

/* A value's kind. The two bits combine; see containers.h. */
enum { EBB_KIND_TENSOR = 0, EBB_KIND_SEQUENCE = 1, EBB_KIND_OPTIONAL = 2 };

/* A graph's input, a node's output, or a stored constant. Stored constants belong to the module
 * and any of its graphs may use them; a body sees other outer values only as its own inputs. */
struct ebb_value {
    const char *name;
    ebb_tensor tensor; /* what is known at load; `data` is set for small constants only */
    ebb_node *producer;
    ebb_use *uses;
    uint32_t use_count; /* being a graph's output is a use */
    uint32_t id;        /* below the module's `value_count`: an index for side tables */
    bool constant;      /* stored, or the output of a folded node */
    uint8_t kind;
    ebb_blob blob;

    /* Set by the scheduler, at the end of load. */
    struct ebb_device *device; /* NULL for the host */
    ebb_value *converted;      /* the next of its copies in another layout or on another device */
    uint32_t slot;             /* where a run keeps it between stages, counted from 1; or 0 */
};

struct ebb_node {
    const char *name;
    const ebb_schema *schema; /* NULL in a graph's `result` */
    ebb_op op;
    uint32_t input_count; /* padded to the schema's longest form; absent operands are NULL */
    uint32_t output_count;
    ebb_value **inputs; /* change these through ebb_node_set_input */
    ebb_value **outputs;
    ebb_use *uses; /* one for each input */
    ebb_graph *graph;
    ebb_node *previous;
    ebb_node *next;
    ebb_window *window; /* as far as it is known at load, or NULL */

    /* If: inputs are the condition, then captures; both bodies (then, else) take the captures.
     * Loop: inputs are the trip count and condition (either may be absent), the carried values,
     * then captures; its body takes the iteration, the condition, the carried values and the
     * captures, and gives the condition, the carried values and the scanned ones.
     * Scan: see scan.h. */
    ebb_graph *bodies[2];
    uint32_t capture_count;

    /* All its inputs are constant, and it is evaluated once, when load needs its outputs. */
    bool folded;
    /* In a body, with shapes that its op refuses: an error only if a run reaches it. */
    bool unrunnable;
    bool listed;     /* in its graph's list */
    bool added_cast; /* by the pass that narrows floats */

    /* Set by placement. */
    const struct ebb_registered_kernel *kernel; /* NULL for views, transfers and control flow */
    ebb_layout layout;
    bool shape_arithmetic; /* a few numbers from shapes and constants: the planner computes them */

    /* Set at the end of load. */
    uint32_t index; /* among the nodes that run, bodies included */
    struct ebb_binding *binding;
};

struct ebb_graph {
    ebb_module *module;
    uint32_t depth;
    uint32_t input_count;
    ebb_value **inputs;
    ebb_node *first; /* in an order in which they can run */
    ebb_node *last;
    ebb_node *result;           /* not in the list; its inputs are the graph's outputs */
    ebb_shape *declared_shapes; /* of a looped body's outputs, as the file has them; or NULL */
};

/* An input or output of the main graph, as the file declares it. */
typedef struct ebb_port {
    const char *name;
    const char *dim_names[EBB_MAX_RANK]; /* NULL where there is none */
    struct ebb_device *device;           /* where the caller has it; NULL for the host */
} ebb_port;

typedef struct ebb_metadata {
    const char *key;
    const char *value;
    struct ebb_metadata *next;
} ebb_metadata;

struct ebb_module {
    ebb_region region;
    ebb_region load_region; /* freed at the end of load: the place for decoded weights */
    int file;               /* owned, and closed at the end of load; -1 if there is none */
    ebb_symbols symbols;
    const ebb_schema *const *plugin_schemas; /* valid during load */
    size_t plugin_schema_count;
    int32_t precision;
    bool is_one_call; /* eager mode's: messages name ops, since its nodes have no names */
    ebb_graph *main;
    ebb_port *inputs; /* parallel to the main graph's */
    ebb_port *outputs;
    ebb_metadata *metadata;
    ebb_metadata *last_metadata;
    uint32_t value_count;
    uint32_t node_count; /* ever made */
};

/* ---- Modules and graphs. Functions that return a pointer return NULL with `error` filled in:
 * pass up `error->status`. Strings and arrays are copied unless stated otherwise. ---- */

void ebb_module_init(ebb_module *module, ebb_tag tag);
void ebb_module_end_load(ebb_module *module);
void ebb_module_destroy(ebb_module *module);
/* A built-in op or a loaded plugin's, or NULL. */
const ebb_schema *ebb_module_find_schema(const ebb_module *module, const char *domain,
                                         const char *name);
EBB_MUST_CHECK ebb_status ebb_module_add_metadata(ebb_module *module, const char *key,
                                                  const char *value, ebb_error *error);

/* Fails if the module's file no longer has those bytes. */
EBB_MUST_CHECK ebb_status ebb_module_read_file(const ebb_module *module, uint64_t offset,
                                               void *destination, size_t bytes, ebb_error *error);

/* `parent` is NULL for the main graph, which this does not install in the module. */
ebb_graph *ebb_graph_create(ebb_module *module, const ebb_graph *parent, ebb_error *error);
/* The main graph's inputs need a type and shape (EBB_UNKNOWN where free); a body's need none. */
EBB_MUST_CHECK ebb_status ebb_graph_set_inputs(ebb_graph *graph, ebb_value *const *inputs,
                                               size_t count, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_graph_set_outputs(ebb_graph *graph, ebb_value *const *outputs,
                                                size_t count, ebb_error *error);

/* Visits each node and then its bodies, and last the graph's `result`. Stops at a failure. */
typedef ebb_status (*ebb_node_visitor)(void *context, ebb_node *node, ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_graph_walk(ebb_graph *graph, ebb_node_visitor visit, void *context,
                                         ebb_error *error);

/* ---- Values ---- */

/* With no type, an unknown rank and no producer. */
ebb_value *ebb_value_create(ebb_module *module, const char *name, ebb_error *error);
/* A stored constant; a small one is read at once. The blob's pointers are not copied, and the
 * caller has checked that it holds all the bytes. */
ebb_value *ebb_constant_create(ebb_module *module, const char *name, ebb_dtype dtype,
                               const ebb_shape *shape, ebb_blob blob, ebb_error *error);
/* A small constant: a scalar if `count` is EBB_UNKNOWN, else a list of that many elements. */
ebb_value *ebb_constant_list(ebb_module *module, ebb_dtype dtype, const void *elements,
                             int64_t count, ebb_error *error);
/* Reads a stored constant's bytes. */
EBB_MUST_CHECK ebb_status ebb_constant_read(const ebb_module *module, const ebb_value *value,
                                            void *destination, ebb_error *error);
void ebb_value_replace_uses(ebb_value *value, ebb_value *replacement);

/* ---- Nodes ---- */

/* A node with `output_count` new values, named after it, in no graph's list yet. NULL inputs are
 * absent; so is an output that the caller then sets to NULL. It counts as a use of its inputs
 * from now on. */
ebb_node *ebb_node_create(ebb_graph *graph, const ebb_schema *schema, const char *name,
                          ebb_value *const *inputs, size_t input_count, size_t output_count,
                          ebb_error *error);
/* Before `position`, or last if that is NULL or the graph's `result`. */
void ebb_node_insert(ebb_node *node, ebb_node *position);
/* Takes it out of the list, if it is in it. Its own `next` and `previous` stay as they were. */
void ebb_node_unlist(ebb_node *node);
/* The same, and ends its uses and those in its bodies. */
void ebb_node_remove(ebb_node *node);
void ebb_node_set_input(ebb_node *node, uint32_t index, ebb_value *value);
/* Whether its schema has any of these flags. A graph's `result` has none. */
static inline bool ebb_node_has(const ebb_node *node, uint32_t flags) {
    return node->schema && (node->schema->flags & flags);
}
/* Whether it is this op; `domain` is "" for the default one. `node` may be NULL. */
bool ebb_node_is(const ebb_node *node, const char *domain, const char *name);
/* "Conv", or "ebb.FusedConv". */
ebb_text ebb_op_text(const char *domain, const char *name);
ebb_text ebb_node_op_text(const ebb_node *node);
/* Puts "node 'name' (Op): " or "node 'name' (Op on backend): " before the message. */
void ebb_node_blame(const ebb_node *node, ebb_error *error);
void ebb_node_blame_on(const ebb_node *node, const char *backend, ebb_error *error);

/* Each replaces an attribute of the same name. */
EBB_MUST_CHECK ebb_status ebb_node_set_attribute(ebb_node *node, const ebb_attribute *attribute,
                                                 ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_node_set_int(ebb_node *node, const char *name, int64_t value,
                                           ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_node_set_float(ebb_node *node, const char *name, float value,
                                             ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_node_set_string(ebb_node *node, const char *name, const char *value,
                                              ebb_error *error);
EBB_MUST_CHECK ebb_status ebb_node_set_ints(ebb_node *node, const char *name, const int64_t *values,
                                            size_t count, ebb_error *error);

#endif
