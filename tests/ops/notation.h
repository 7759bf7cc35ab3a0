/* One use of an op, written as two short strings.
 *
 *   the op      "ebb.FusedConv strides=[2,2] group=2 alpha=0.5 activation=Relu"; "->2": two outputs
 *   its inputs  "1x3xHxW" a float32 shape, with capitals for symbols; "scalar"; "_" for absent
 *               "[1,-1]" int64 values, among them "min" and "max"; "(3)" a scalar with its value
 *               "f:[0.5,2]", "l:4": the type first, as f, d (float64), i (int32), l or b */
#ifndef EBB_TESTS_OPS_NOTATION_H
#define EBB_TESTS_OPS_NOTATION_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/graph/schema.h"

enum { MAX_OPERANDS = 9, MAX_ATTRIBUTES = 8, MAX_VALUES = 40, SYMBOL_COUNT = 26 };

typedef struct use_attribute {
    ebb_text name;
    ebb_text string;
    int32_t kind;
    int32_t count; /* of `ints` or `floats` */
    int64_t ints[MAX_VALUES];
    float floats[MAX_VALUES];
} use_attribute;

typedef struct use_input {
    ebb_dtype dtype; /* EBB_DTYPE_NONE if absent */
    ebb_shape shape; /* capital number n is the dim EBB_UNKNOWN - 1 - n */
    bool has_values;
    union {
        int64_t longs[MAX_VALUES];
        int32_t ints[MAX_VALUES];
        float floats[MAX_VALUES];
    } values;
} use_input;

typedef struct op_use {
    const char *op_text;
    const char *inputs_text;
    const ebb_schema *schema;
    uint32_t attribute_count;
    uint32_t input_count;
    uint32_t output_count;
    use_attribute attributes[MAX_ATTRIBUTES];
    use_input inputs[MAX_OPERANDS];
} op_use;

/* The strings must outlive the result. */
op_use parse_use(const char *op, const char *inputs);

void append_text(ebb_text *text, const char *format, ...) EBB_PRINTF(2, 3);

#endif
