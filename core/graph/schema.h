/* What the core knows of an op: its operands, attributes, shape rule and tiling rule.
 * The built-in ones are in ops/, by family. */
#ifndef EBB_CORE_GRAPH_SCHEMA_H
#define EBB_CORE_GRAPH_SCHEMA_H

#include "core/graph/symbols.h"
#include "core/graph/tensor.h"

#define EBB_DOMAIN "ebb"
#define EBB_INPUT(index) (1U << (index))
#define EBB_ALL_INPUTS UINT32_MAX

/* Masks name the first 32 inputs; the last bit stands for the rest too. */
static inline bool ebb_mask_has(uint32_t mask, uint32_t index) {
    return (mask >> (index < 31 ? index : 31)) & 1U;
}

typedef struct ebb_schema ebb_schema;

/* One use of a shape rule. The same rule serves twice:
 *  - at load, dims may be negative and a host input's `data` NULL. The rule says what it can:
 *    it copies dims that carry over, and leaves others, or the rank, EBB_UNKNOWN.
 *  - in a run all is known, and the rule must settle every dim (but see SIZED_BY_DATA).
 * It refuses what can never be valid, with EBB_ERROR_INPUT and a message that gives the shapes or
 * values. Kernels rely on that: they check no shape or attribute themselves. */
typedef struct ebb_inference {
    const ebb_schema *schema;
    const ebb_op *op;
    uint32_t input_count; /* padded like ebb_step's: absent optional operands are NULL */
    uint32_t output_count;
    const ebb_tensor *const *inputs; /* every rank is known; `data` only for `host_inputs` */
    ebb_tensor *const *outputs;      /* arrive with their types set and unknown ranks */
    ebb_window *window;              /* arrives with rank 0; ops that have one fill it in */
    ebb_symbols *symbols;            /* NULL in a run */
} ebb_inference;

/* Positions [begin, end) along one axis. An axis of -1 stands for the whole tensor. */
typedef struct ebb_span {
    int32_t axis;
    int64_t begin;
    int64_t end;
} ebb_span;
#define EBB_WHOLE_SPAN ((ebb_span){.axis = -1})

typedef enum ebb_cut {
    EBB_NO_CUT,
    EBB_CUT,
    EBB_CUT_BY_ORIGIN /* the kernel must know where in the whole its tiles lie */
} ebb_cut;

typedef struct ebb_attribute_rule {
    const char *name; /* NULL ends a list */
    int32_t kind;
    enum { EBB_DEFAULTED, EBB_OPTIONAL, EBB_REQUIRED } presence; /* lists have no default */
    int64_t int_default;
    float float_default;
    const char *string_default;
    const char *const *choices; /* for strings: the values allowed, ending with NULL */
} ebb_attribute_rule;

enum {
    EBB_SCHEMA_SIZED_BY_DATA = EBB_OP_SIZED_BY_DATA, /* the kernel settles the output's dims */
    EBB_SCHEMA_RANDOM = EBB_OP_RANDOM,               /* never folded */
    EBB_SCHEMA_VARIADIC_INPUTS = 4,                  /* the last letter repeats */
    EBB_SCHEMA_VARIADIC_OUTPUTS = 8,
    EBB_SCHEMA_VIEW = 16,         /* output 0 is input 0's bytes under another shape: no kernel */
    EBB_SCHEMA_SHAPE_ONLY = 32,   /* reads no input's values, which may be anywhere or not exist */
    EBB_SCHEMA_CONTROL = 64,      /* the executor runs it, as a stage of its own */
    EBB_SCHEMA_TRANSFER = 128,    /* a copy between devices, made by the executor */
    EBB_SCHEMA_FROM_PLUGIN = 256, /* takes any attribute */
    EBB_SCHEMA_CONTAINER = 512, /* with CONTROL: an op of sequences or optionals, not If or Loop */
    /* A reduction of floats that can be made of equal parts, and then of their results. */
    EBB_SCHEMA_IN_PARTS = 1024
};

struct ebb_schema {
    const char *domain; /* NULL for ONNX's default domain */
    const char *name;
    uint32_t revision;
    uint32_t flags;
    /* One letter for each operand. Operands with the same capital have the same type.
     *   T, U  any type     N  a number (not bool)     F, G, H  a float     I  int32 or int64
     *   Q, R, S  int8 or uint8     b  bool     u  uint8     i  int32     l  int64     f  float32
     *   Z  an integer     W  an unsigned integer
     *   *  any type; as an output, set by `infer_types` */
    const char *inputs;
    const char *outputs;
    uint32_t least_inputs;  /* the rest are optional; so is every output but the first */
    uint32_t host_inputs;   /* inputs whose values the shape rule reads */
    uint32_t layout_inputs; /* inputs that are channels-last when the outputs are; 0: never */
    const ebb_attribute_rule *attributes;
    /* Only for '*' outputs. Ranks may be unknown here. Fails with MODEL or UNSUPPORTED. */
    ebb_status (*infer_types)(const ebb_inference *inference, ebb_error *error);
    ebb_status (*infer_shapes)(const ebb_inference *inference, ebb_error *error);
    /* Given a finished inference of the whole op: the span of each input that a span of the
     * outputs needs, and that tile's window. The answer and the inputs' axes depend on the span's
     * axis alone, and no input's span begins earlier for a later one. See ops/tiles.h. */
    ebb_cut (*tile)(const ebb_inference *whole, ebb_span output, ebb_span *out_inputs,
                    ebb_window *out_window);
    const void *data; /* for rules that serve several ops */
};

/* A built-in op, or NULL. The default domain is "" here. */
const ebb_schema *ebb_schema_find(const char *domain, const char *name);

static inline const char *ebb_schema_domain(const ebb_schema *schema) {
    return schema->domain ? schema->domain : "";
}

#endif
