#include "core/schedule/chance.h"

#include <stdatomic.h>
#include <unistd.h>

#include "core/base/system.h"

/* SplitMix64's step, with `bits` stirred into its state. */
static uint64_t stir(uint64_t state, uint64_t bits) {
    state += (bits + 1) * 0x9e3779b97f4a7c15U;
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9U;
    state = (state ^ state >> 27) * 0x94d049bb133111ebU;
    return state ^ state >> 31;
}

/* Without a seed each run takes its own, so that forked workers do not repeat each other. */
ebb_chance ebb_dice_roll(ebb_dice *dice) {
    return (ebb_chance){dice->seeded ? dice->seed : stir(ebb_now_nanoseconds(), (uint64_t)getpid()),
                        atomic_fetch_add(&dice->runs, 1)};
}

uint64_t ebb_chance_seed(ebb_chance chance, const ebb_node *node, uint64_t trips) {
    if (!ebb_node_has(node, EBB_SCHEMA_RANDOM)) {
        return 0;
    }
    uint64_t state = stir(chance.seed, node->outputs[0]->id);
    const ebb_attribute *own = ebb_op_attribute(&node->op, "seed");
    if (own && own->kind == EBB_ATTRIBUTE_INT) {
        state = stir(0, (uint64_t)own->ints[0]);
    } else if (own && own->kind == EBB_ATTRIBUTE_FLOAT) {
        uint32_t bits = 0;
        memcpy(&bits, own->floats, sizeof bits);
        state = stir(0, bits);
    }
    return stir(stir(state, chance.run), trips);
}
