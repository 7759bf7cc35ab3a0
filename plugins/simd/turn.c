#include "plugins/simd/turn.h"

enum { QUAD = SIMD_TURN_SIDE };

typedef uint32_t word __attribute__((may_alias));
typedef uint32_t quad __attribute__((vector_size(QUAD * sizeof(word)), aligned(4), may_alias));

static void turn_quads(const word *from, ptrdiff_t from_pitch, ptrdiff_t fourth, word *to,
                       ptrdiff_t to_pitch) {
    const quad a = *(const quad *)from;
    const quad b = *(const quad *)(from + from_pitch);
    const quad c = *(const quad *)(from + 2 * from_pitch);
    const quad d = *(const quad *)(from + fourth);
    const quad low[2] = {{a[0], b[0], a[1], b[1]}, {c[0], d[0], c[1], d[1]}};
    const quad high[2] = {{a[2], b[2], a[3], b[3]}, {c[2], d[2], c[3], d[3]}};
    *(quad *)to = (quad){low[0][0], low[0][1], low[1][0], low[1][1]};
    *(quad *)(to + to_pitch) = (quad){low[0][2], low[0][3], low[1][2], low[1][3]};
    *(quad *)(to + 2 * to_pitch) = (quad){high[0][0], high[0][1], high[1][0], high[1][1]};
    *(quad *)(to + 3 * to_pitch) = (quad){high[0][2], high[0][3], high[1][2], high[1][3]};
}

void simd_turn(const void *source, ptrdiff_t from_pitch, void *destination, ptrdiff_t to_pitch,
               int64_t along, int64_t across) {
    const word *from = source;
    word *to = destination;
    /* The colours of an image: each pixel is stored with a fourth, which the next overwrites. */
    if (along == 3 && to_pitch == 3) {
        for (; across > QUAD; across -= QUAD, from += QUAD, to += QUAD * to_pitch) {
            turn_quads(from, from_pitch, 2 * from_pitch, to, to_pitch);
        }
    }
    const int64_t whole_along = along - along % QUAD;
    const int64_t whole_across = across - across % QUAD;
    for (int64_t j = 0; j < whole_across; j += QUAD) {
        for (int64_t i = 0; i < whole_along; i += QUAD) {
            turn_quads(from + i * from_pitch + j, from_pitch, 3 * from_pitch, to + j * to_pitch + i,
                       to_pitch);
        }
    }
    for (int64_t i = whole_along; i < along; i++) {
        for (int64_t j = 0; j < whole_across; j++) {
            to[j * to_pitch + i] = from[i * from_pitch + j];
        }
    }
    for (int64_t j = whole_across; j < across; j++) {
        for (int64_t i = 0; i < along; i++) {
            to[j * to_pitch + i] = from[i * from_pitch + j];
        }
    }
}
