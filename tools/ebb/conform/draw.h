/* Turns a recipe into an ONNX model in memory, and inputs for it. */
#ifndef EBB_TOOLS_CONFORM_DRAW_H
#define EBB_TOOLS_CONFORM_DRAW_H

#include "tools/ebb/conform/recipes.h"
#include "tools/ebb/conform/wire.h"
#include "tools/ebb/failure.h"

enum { MOST_OPERANDS = 16 };

typedef struct drawing {
    wire model; /* empty if the recipe has no such case */
    ebb_tensor *inputs[MOST_OPERANDS];
    size_t input_count, output_count;
    ebb_dtype dtype;
    bool must_be_valid; /* it has the recipe's first type, and no size was made zero */
    phrase text;        /* "Conv float32[1,3,9,9] const:float32[4,3,3,3] strides=[2,2]" */
} drawing;

/* A recipe's cases are numbered from 0: its first type, then its others, then empty shapes. */
size_t drawing_count(const recipe *row);

/* The same arguments give the same case. Release it whether or not this succeeds. */
EBB_MUST_CHECK ebb_status drawing_make(const recipe *row, const char *op, size_t number,
                                       uint64_t seed, drawing *out_drawing, ebb_error *error);
void drawing_release(drawing *made);

#endif
