/* Floats of 32 bits or fewer are multiplied in float32, but only one tile's terms are added in it:
 * those partial sums go into float64 totals. Integers wrap. */
#include "plugins/ref/product.h"

#include <stdatomic.h>

#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>)
#include <sys/platform/x86.h>
#define MAY_HAVE_AVX2
#endif

/* A patch is the part of a tile that stays in registers. Tiles are multiples of it. */
enum { PATCH_ROWS = 4, PATCH_COLUMNS = 8 };
enum { TILE_ROWS = 128 };
enum { LEAST_TERMS_TO_SHARE = 1 << 20 };

/* Adds one patch of left x right to `totals`, whose rows are `pitch` apart, as are `right`'s. */
typedef void patch_function(void *totals, const void *left, const void *right, int64_t pitch,
                            int64_t depth);

/* The pragma picks the loop to vectorise. Left alone, GCC picks one that is a quarter as fast. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define PATCH_FUNCTION(name, type, total_type)                                                     \
    static void name(void *totals, const void *left, const void *right, int64_t pitch,             \
                     int64_t depth) {                                                              \
        type sums[PATCH_ROWS][PATCH_COLUMNS] = {{0}};                                              \
        for (int64_t k = 0; k < depth; k++) {                                                      \
            const type *terms = (const type *)right + k * pitch;                                   \
            for (int row = 0; row < PATCH_ROWS; row++) {                                           \
                type factor = ((const type *)left)[row * depth + k];                               \
                _Pragma("omp simd") for (int column = 0; column < PATCH_COLUMNS; column++) {       \
                    sums[row][column] += factor * terms[column];                                   \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        for (int row = 0; row < PATCH_ROWS; row++) {                                               \
            for (int column = 0; column < PATCH_COLUMNS; column++) {                               \
                ((total_type *)totals)[row * pitch + column] += sums[row][column];                 \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

PATCH_FUNCTION(float32_patch, float, double)
PATCH_FUNCTION(float64_patch, double, double)
PATCH_FUNCTION(integer_patch, uint64_t, uint64_t)

/* The same for dense columns on the right, and a depth that is a multiple of LINE_MULTIPLE. Sums of
 * products of int16 along lines are what compilers turn into multiply-adds of pairs, which cannot
 * saturate as those of bytes do. */
enum { LINE_MULTIPLE = 16 };

__attribute__((always_inline)) static inline void multiply_lines(int64_t *totals,
                                                                 const int16_t *left,
                                                                 const int16_t *right,
                                                                 int64_t pitch, int64_t depth) {
    enum { COLUMNS = 2 };
    for (int first = 0; first < PATCH_COLUMNS; first += COLUMNS) {
        int32_t sums[PATCH_ROWS][COLUMNS] = {{0}};
#pragma GCC unroll 1
        for (int64_t k = 0; k < (depth & -LINE_MULTIPLE); k++) {
            for (int row = 0; row < PATCH_ROWS; row++) {
                for (int column = 0; column < COLUMNS; column++) {
                    sums[row][column] +=
                        left[row * depth + k] * right[(first + column) * depth + k];
                }
            }
        }
        for (int row = 0; row < PATCH_ROWS; row++) {
            for (int column = 0; column < COLUMNS; column++) {
                totals[row * pitch + first + column] += sums[row][column];
            }
        }
    }
}

static void quantized_patch(void *totals, const void *left, const void *right, int64_t pitch,
                            int64_t depth) {
    multiply_lines(totals, left, right, pitch, depth);
}

#ifdef MAY_HAVE_AVX2
/* Twice as fast, and integers come out the same. */
__attribute__((target("avx2"))) static void quantized_patch_avx2(void *totals, const void *left,
                                                                 const void *right, int64_t pitch,
                                                                 int64_t depth) {
    multiply_lines(totals, left, right, pitch, depth);
}
#endif

typedef struct method {
    patch_function *patch;
    ebb_dtype factor_type;
    ebb_dtype total_type;
    int64_t tile_columns;
    int64_t tile_depth;
    int64_t depth_multiple;
} method;

static method choose_method(const ref_product *product) {
    if (product->quantized) {
        method quantized = {quantized_patch, EBB_INT16, EBB_INT64, 64, 384, LINE_MULTIPLE};
#ifdef MAY_HAVE_AVX2
        quantized.patch = CPU_FEATURE_ACTIVE(AVX2) ? quantized_patch_avx2 : quantized_patch;
#endif
        return quantized;
    }
    /* The width is no power of two, which would map every row to the same few sets of the cache. */
    ebb_dtype wide = ref_wide_type(product->dtype);
    method chosen = {wide == EBB_FLOAT64 ? float64_patch : integer_patch, wide, wide, 120, 144, 1};
    if (wide == EBB_FLOAT64 && product->dtype != EBB_FLOAT64) {
        chosen.patch = float32_patch;
        chosen.factor_type = EBB_FLOAT32;
    }
    return chosen;
}

/* How a product is cut up. Each thread at work has a slot of the workspace, for three panels. */
typedef struct tiling {
    const ref_product *product;
    method method;
    int64_t row_tiles;
    int64_t column_tiles;
    int64_t tiles;
    int64_t left_at; /* offsets in a slot, in bytes; the totals come first */
    int64_t right_at;
    int64_t slot_bytes;
    int64_t useful_slots;
    char *workspace;
    atomic_int_fast64_t next_tile;
} tiling;

static int64_t round_up(int64_t value, int64_t multiple) {
    return ebb_divide_up(value, multiple) * multiple;
}

static void plan_tiles(const ebb_step *step, const ref_product *product, tiling *out_plan) {
    const method chosen = choose_method(product);
    *out_plan = (tiling){
        .product = product,
        .method = chosen,
        .row_tiles = ebb_divide_up(product->rows, TILE_ROWS),
        .column_tiles = ebb_divide_up(product->columns, chosen.tile_columns),
        .workspace = step->workspace,
    };
    out_plan->tiles = product->batches * out_plan->row_tiles * out_plan->column_tiles;

    int64_t rows = round_up(ebb_min(product->rows, TILE_ROWS), PATCH_ROWS);
    int64_t columns = round_up(ebb_min(product->columns, chosen.tile_columns), PATCH_COLUMNS);
    int64_t depth = round_up(ebb_min(product->depth, chosen.tile_depth), chosen.depth_multiple);
    int64_t factor_bytes = (int64_t)ebb_dtype_bytes(chosen.factor_type);
    out_plan->left_at = rows * columns * (int64_t)ebb_dtype_bytes(chosen.total_type);
    out_plan->right_at = out_plan->left_at + rows * depth * factor_bytes;
    out_plan->slot_bytes = round_up(out_plan->right_at + depth * columns * factor_bytes, 64);

    double terms = (double)(product->batches * product->rows * product->columns) *
                   (double)ebb_max(product->depth, 1);
    out_plan->useful_slots =
        terms < LEAST_TERMS_TO_SHARE ? 1 : ebb_clamp(step->worker_count, 1, out_plan->tiles);
}

/* The range of tile `index`, when `size` is cut into tiles of `length`. */
static ref_range tile_range(int64_t index, int64_t length, int64_t size) {
    return (ref_range){index * length, ebb_min(length, size - index * length)};
}

/* A dense span of zeros. */
static ref_span cleared(char *memory, ebb_dtype dtype, int64_t count) {
    memset(memory, 0, count * ebb_dtype_bytes(dtype));
    return ref_dense(memory, dtype);
}

static void compute_tile(const tiling *plan, int64_t tile, char *slot) {
    const ref_product *product = plan->product;
    const method *how = &plan->method;
    int64_t batch = tile / plan->row_tiles / plan->column_tiles;
    ref_range rows = tile_range(tile % plan->row_tiles, TILE_ROWS, product->rows);
    ref_range columns = tile_range(tile / plan->row_tiles % plan->column_tiles, how->tile_columns,
                                   product->columns);
    int64_t height = round_up(rows.count, PATCH_ROWS);
    int64_t pitch = round_up(columns.count, PATCH_COLUMNS);
    ref_panel totals = {batch, rows, columns, cleared(slot, how->total_type, height * pitch),
                        pitch};

    for (int64_t part = 0; part * how->tile_depth < product->depth; part++) {
        ref_range depth = tile_range(part, how->tile_depth, product->depth);
        int64_t terms = round_up(depth.count, how->depth_multiple);
        ref_panel left = {batch, rows, depth,
                          cleared(slot + plan->left_at, how->factor_type, height * terms), terms};
        ref_panel right = {batch, depth, columns,
                           cleared(slot + plan->right_at, how->factor_type, terms * pitch), pitch};
        if (product->quantized) {
            right.pitch = 1;
            right.span.stride = terms;
        }
        product->read_left(product->source, &left);
        product->read_right(product->source, &right);
        for (int64_t row = 0; row < height; row += PATCH_ROWS) {
            for (int64_t column = 0; column < pitch; column += PATCH_COLUMNS) {
                how->patch(ref_shift(totals.span, row * pitch + column).data,
                           ref_shift(left.span, row * left.pitch).data,
                           ref_shift(right.span, column * right.span.stride).data, pitch, terms);
            }
        }
    }
    product->write(product->source, &totals);
}

static void compute_tiles(void *argument, int64_t slot, uint32_t worker) {
    (void)worker;
    tiling *plan = argument;
    for (int64_t tile = plan->next_tile++; tile < plan->tiles; tile = plan->next_tile++) {
        compute_tile(plan, tile, plan->workspace + slot * plan->slot_bytes);
    }
}

void ref_product_measure(const ebb_step *step, const ref_product *product, ebb_needs *out_needs) {
    tiling plan;
    plan_tiles(step, product, &plan);
    out_needs->least_workspace_bytes = plan.slot_bytes;
    out_needs->preferred_workspace_bytes = plan.slot_bytes * plan.useful_slots;
}

void ref_product_run(const ebb_step *step, const ref_product *product) {
    tiling plan;
    plan_tiles(step, product, &plan);
    int64_t slots =
        ebb_min(plan.useful_slots, (int64_t)step->workspace_bytes / ebb_max(plan.slot_bytes, 1));
    if (slots > 1) {
        step->host->parallel_for(step->host, slots, compute_tiles, &plan);
    } else {
        compute_tiles(&plan, 0, 0);
    }
}

ebb_operand ref_batches_of(const ebb_operand *output, const ebb_operand *left,
                           const ebb_operand *right) {
    int32_t rank = (int32_t)ebb_max(ref_batch_rank(left), ref_batch_rank(right));
    return ref_reshaped(output, rank, output->dims);
}

void ref_walk_batches(const ebb_operand *batches, const ebb_operand *operand, ebb_walk *out_walk) {
    ebb_operand own = ref_reshaped(operand, ref_batch_rank(operand), operand->dims);
    ebb_walk_broadcast(batches, &own, out_walk);
    for (int32_t i = 0; i < out_walk->rank; i++) {
        out_walk->axes[i].from *= ebb_dims_product(operand, own.rank, operand->rank);
    }
}
