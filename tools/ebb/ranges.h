/* Shapes with ranges, as in 1x3x96..640/32x96..640/32, and the requests that they stand for. */
#ifndef EBB_TOOLS_RANGES_H
#define EBB_TOOLS_RANGES_H

#include "tools/ebb/elements.h"
#include "tools/ebb/failure.h"

/* `count` sizes, from `least` up. */
typedef struct range {
    int64_t least, step;
    uint64_t count;
    uint64_t place_value; /* of its digit in the number of a combination; see workload_number */
} range;

typedef struct shape_range {
    size_t rank;
    range dims[EBB_MAX_RANK];
} shape_range;

EBB_MUST_CHECK ebb_status shape_range_parse(const char *text, shape_range *out_sizes,
                                            ebb_error *error);
/* False if a size may vary. */
bool shape_range_is_fixed(const shape_range *sizes, shape *out_shape);

typedef struct input_source {
    const ebb_port_info *port;
    ebb_tensor *file;  /* the same in each request, or NULL for random values */
    shape_range sizes; /* of those */
} input_source;

/* The endless sequence of requests that the flags describe; inputs_read makes one. It must not
 * outlive the model. Nothing changes it, so threads may share it. */
typedef struct workload {
    input_source *sources; /* one for each of the model's inputs */
    size_t input_count;
    uint64_t seed;
    uint64_t shape_count; /* the combinations of sizes */
} workload;

/* Numbers the combinations. Dims with one name in the model and one range vary together. */
EBB_MUST_CHECK ebb_status workload_number(workload *load, ebb_error *error);
void workload_release(workload *load);

/* Requests are numbered from 0. Each `shape_count` of them has every combination once, in an order
 * that the seed decides. These two stand outside the sequence. */
#define SMALLEST_REQUEST (UINT64_MAX - 1)
#define LARGEST_REQUEST UINT64_MAX

typedef enum filling {
    FILL_NOTHING, /* random inputs have a type and a shape, but no memory */
    FILL_QUICKLY, /* their values repeat after some thousands */
    FILL_FULLY,
} filling;

/* Fills `tensors`, which has a NULL entry for each input. The caller releases the entries, after a
 * failure too, and before the workload. */
EBB_MUST_CHECK ebb_status workload_draw(const workload *load, uint64_t request, filling values,
                                        ebb_tensor **tensors, ebb_error *error);
/* "ids=2x37 mask=2x37" */
phrase workload_phrase(const workload *load, uint64_t request);

/* Releases each entry and makes it NULL. `tensors` may be NULL. */
void tensors_release(ebb_tensor **tensors, size_t count);

#endif
