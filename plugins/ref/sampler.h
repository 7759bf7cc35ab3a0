/* Reads an image between its pixels. The weights are found once for a point, and then serve a
 * block of channels. */
#ifndef EBB_PLUGINS_REF_SAMPLER_H
#define EBB_PLUGINS_REF_SAMPLER_H

#include "plugins/ref/values.h"

enum { REF_MOST_NEIGHBOURS = 4 };

/* The pixels that a point takes from along one axis. With none, the point's value is 0. */
typedef struct ref_neighbours {
    int32_t count;
    int64_t offsets[REF_MOST_NEIGHBOURS];
    double weights[REF_MOST_NEIGHBOURS];
} ref_neighbours;

static inline void ref_add_neighbour(ref_neighbours *along, int64_t offset, double weight) {
    along->offsets[along->count] = offset;
    along->weights[along->count++] = weight;
}

/* Adds the point's value, times `weight`, to the sum of each channel. `channels` starts at pixel 0,
 * and `count` is a block at most. */
void ref_sample(double *sums, ref_span channels, int64_t count, const ref_neighbours *axes,
                int32_t rank, double weight);

#endif
