/* What MulticlassNms and Proposals share. Overlaps are found in single precision and in Paddle's
 * way, since a box that is just at the threshold changes the whole result. */
#ifndef EBB_PLUGINS_REF_BOXES_H
#define EBB_PLUGINS_REF_BOXES_H

#include "plugins/ref/ref.h"

typedef struct ref_box {
    float low[2]; /* x, then y */
    float high[2];
} ref_box;

/* Greedy suppression: boxes are offered best first. */
typedef struct ref_sieve {
    float offset; /* 1 if a box's last pixel counts towards its size */
    float threshold;
    float eta;
    ref_box *kept;
    int64_t count;
} ref_sieve;

/* With the step's attributes. `room` holds every box that may be kept. */
ref_sieve ref_sieve_of(const ebb_step *step, ref_box *room);

/* Keeps the box, unless it overlaps too much with one that was kept. */
bool ref_sieve_keeps(ref_sieve *sieve, const ref_box *box);

/* Intersection over union. */
float ref_overlap(const ref_box *a, const ref_box *b, float offset);

/* `count`, or the attribute if that is less. A negative one sets no limit. */
int64_t ref_at_most(const ebb_step *step, const char *attribute, int64_t count);

/* Both ops give rows, a column with a number for each row, and the rows in each image. */
void ref_report_rows(ebb_result_shape *const *out_shapes, const ebb_step *step, int64_t columns,
                     const int64_t *counts, int64_t images);
void ref_store_counts(const ebb_step *step, const int64_t *counts, int64_t images);

#endif
