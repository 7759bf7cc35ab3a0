/* Recipes for small random models. The text of one is nodes, with " ; " between them, and a node is
 * an op and then these words:
 *
 *   [n,2*c+1]      an operand of that shape with random values. Letters are sizes; see sizes.c
 *   [n]<0,5>       its values are in that range; <0,5,0.5> in those steps; <> count down to 0
 *   {1,c}          a vector of those values, int64 unless it says otherwise
 *   uint8[n], T{1} of that type; T, the case's own, is the default
 *   ![n]           constant in every case. Other operands are in some
 *   _  @  -        the result of the node before; the model's first operand; an input left out
 *   axis=k         an attribute: an integer, or 0.5, 'text', [1,k], or a tensor such as T{1}
 *   >2             the number of outputs, if it is not 1
 *
 * Before that is read, $ becomes the op's name, and (a|b c|) one of those alternatives. */
#ifndef EBB_TOOLS_CONFORM_RECIPES_H
#define EBB_TOOLS_CONFORM_RECIPES_H

#include "tools/ebb/text.h"

#define TYPE_BIT(dtype) (1U << (dtype))

enum {
    ROUNDS = 1, /* its integers come from real numbers, and may be off by one */
    LARGE = 2   /* enough to run in tiles, and so drawn less often */
};

typedef struct recipe {
    const char *ops; /* that it checks, with a space between each two */
    uint32_t types;  /* TYPE_BITs. Those that `ref` refuses for an op are passed over */
    const char *text;
    uint32_t traits;
} recipe;

/* NULL past the last. */
const recipe *recipe_at(size_t index);
bool recipe_is_for(const recipe *row, const char *op);

#endif
