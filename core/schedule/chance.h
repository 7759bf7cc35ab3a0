/* The seeds that random ops are given. */
#ifndef EBB_CORE_SCHEDULE_CHANCE_H
#define EBB_CORE_SCHEDULE_CHANCE_H

#include "core/graph/graph.h"

/* A model's. */
typedef struct ebb_dice {
    bool seeded;
    uint64_t seed;
    _Atomic uint64_t runs;
} ebb_dice;

/* One run's. A run that starts again gets the same numbers again. */
typedef struct ebb_chance {
    uint64_t seed;
    uint64_t run;
} ebb_chance;

ebb_chance ebb_dice_roll(ebb_dice *dice);

/* For a node in a run whose loops have made `trips` trips so far; 0 unless the op is random. It
 * does not depend on which passes ran, or on the backend. */
uint64_t ebb_chance_seed(ebb_chance chance, const ebb_node *node, uint64_t trips);

#endif
