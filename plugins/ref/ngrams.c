/* TfIdfVectorizer: counts the n-grams of each row that are in a pool, which is sorted at load. */
#include "plugins/ref/parallel.h"
#include "plugins/ref/ranking.h"

/* Tokens a stride apart: one of the pool's n-grams, or one that is looked for. */
typedef struct gram {
    const int64_t *tokens;
    int64_t length;
    int64_t stride;
    int64_t column;
} gram;

typedef struct pool {
    int64_t count;
    ref_ranked *order; /* of the n-grams, by length and then by tokens */
    gram grams[];
} pool;

static int compare_grams(const gram *a, const gram *b) {
    if (a->length != b->length) {
        return a->length < b->length ? -1 : 1;
    }
    for (int64_t i = 0; i < a->length; i++) {
        if (a->tokens[i * a->stride] != b->tokens[i * b->stride]) {
            return a->tokens[i * a->stride] < b->tokens[i * b->stride] ? -1 : 1;
        }
    }
    return 0;
}

static int compare_by_index(const void *grams, int64_t left, int64_t right) {
    return compare_grams((const gram *)grams + left, (const gram *)grams + right);
}

static const gram *gram_at(const pool *sorted, int64_t place) {
    return &sorted->grams[sorted->order[place].index];
}

/* NULL if it is not in the pool. */
static const gram *find_gram(const pool *sorted, const gram *sought) {
    for (int64_t low = 0, high = sorted->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        int order = compare_grams(sought, gram_at(sorted, middle));
        if (order == 0) {
            return gram_at(sorted, middle);
        }
        low = order > 0 ? middle + 1 : low;
        high = order < 0 ? middle : high;
    }
    return NULL;
}

/* Where the input's rank is unknown, the shape rule has yet to check these lists. */
static void list_grams(const ebb_op *op, pool *out_pool) {
    const ebb_attribute *tokens = ebb_op_attribute(op, "pool_int64s");
    const ebb_attribute *starts = ebb_op_attribute(op, "ngram_counts");
    const ebb_attribute *columns = ebb_op_attribute(op, "ngram_indexes");
    out_pool->count = 0;
    for (int64_t length = 1; length <= starts->count; length++) {
        int64_t end = ebb_clamp(length < starts->count ? starts->ints[length] : tokens->count, 0,
                                tokens->count);
        for (int64_t at = ebb_clamp(starts->ints[length - 1], 0, end);
             at + length <= end && out_pool->count < columns->count; at += length) {
            out_pool->grams[out_pool->count] =
                (gram){tokens->ints + at, length, 1, columns->ints[out_pool->count]};
            out_pool->count++;
        }
    }
}

static ebb_status create_pool(const ebb_step *step, ebb_allocator *allocator,
                              ebb_created *out_created, ebb_error *error) {
    int64_t count = ebb_op_attribute(step->op, "ngram_indexes")->count;
    pool *sorted = allocator->allocate(
        allocator, sizeof *sorted + count * (sizeof(gram) + sizeof(ref_ranked)), error);
    if (!sorted) {
        return EBB_ERROR_MEMORY;
    }
    list_grams(step->op, sorted);
    sorted->order = (ref_ranked *)(sorted->grams + count);
    ref_ranking ranking = {sorted->order, count, 0, compare_by_index, sorted->grams};
    for (int64_t i = 0; i < sorted->count; i++) {
        ref_ranking_offer(&ranking, (ref_ranked){.index = i});
    }
    ref_ranking_sort(&ranking);
    out_created->instance = sorted;
    for (int64_t i = 1; i < sorted->count; i++) {
        if (compare_grams(gram_at(sorted, i - 1), gram_at(sorted, i)) == 0) {
            return step->host->fail(error, EBB_ERROR_MODEL, "the pool has an n-gram twice");
        }
    }
    return EBB_OK;
}

static int64_t row_length(const ebb_operand *operand) {
    return operand->dims[operand->rank - 1];
}

static void count_grams(const ebb_step *step, const int64_t *tokens, int64_t count,
                        double *counts) {
    const pool *sorted = step->instance;
    int64_t longest = ebb_min(ebb_op_int(step->op, "max_gram_length"),
                              gram_at(sorted, sorted->count - 1)->length);
    for (int64_t length = ebb_op_int(step->op, "min_gram_length"); length <= longest; length++) {
        int64_t skips = length == 1 ? 0 : ebb_op_int(step->op, "max_skip_count");
        for (int64_t stride = 1; stride - 1 <= skips && (length - 1) * stride < count; stride++) {
            for (int64_t first = 0; first + (length - 1) * stride < count; first++) {
                const gram *found = find_gram(sorted, &(gram){tokens + first, length, stride, 0});
                if (found) {
                    counts[found->column]++;
                }
            }
        }
    }
}

/* Weights go by column, as in ONNX's reference implementation and in ONNX Runtime. */
static void weigh(const ebb_op *op, double *counts, int64_t columns) {
    const char *mode = ebb_op_string(op, "mode");
    const ebb_attribute *weights = ebb_op_attribute(op, "weights");
    bool weighted = strcmp(mode, "TF") != 0 && weights && weights->count > 0;
    bool once = strcmp(mode, "IDF") == 0;
    for (int64_t i = 0; i < columns; i++) {
        counts[i] = (once ? counts[i] > 0 : counts[i]) * (weighted ? weights->floats[i] : 1);
    }
}

/* The slot has the counts, then the row's tokens. */
static void vectorize_row(const void *job, int64_t row, void *slot) {
    const ebb_step *step = job;
    int64_t length = row_length(step->inputs[0]);
    int64_t columns = row_length(step->outputs[0]);
    double *counts = memset(slot, 0, columns * sizeof *counts);
    if (length > 0) {
        void *tokens = counts + columns;
        ref_convert(ref_dense(tokens, EBB_INT64), ref_span_of(step->inputs[0], row * length, 1),
                    length);
        count_grams(step, tokens, length, counts);
    }
    weigh(step->op, counts, columns);
    ref_store_reals(ref_span_of(step->outputs[0], row * columns, 1), counts, columns);
}

static ref_slotted rows_of(const ebb_step *step) {
    const ebb_operand *input = step->inputs[0];
    int64_t numbers = row_length(input) + row_length(step->outputs[0]);
    return (ref_slotted){.count = ebb_dims_product(input, 0, input->rank - 1),
                         .cost = (double)numbers,
                         .slot_bytes = numbers * sizeof(int64_t),
                         .run = vectorize_row};
}

static ebb_status measure_vectorizer(const ebb_step *step, ebb_needs *out_needs, ebb_error *error) {
    (void)error;
    ref_slotted rows = rows_of(step);
    ref_slotted_measure(step, &rows, out_needs);
    return EBB_OK;
}

static ebb_status run_vectorizer(const ebb_step *step, ebb_error *error) {
    (void)error;
    ref_slotted rows = rows_of(step);
    ref_slotted_run(step, &rows, step);
    return EBB_OK;
}

const ebb_kernel ref_ngram_kernels[] = {
    {.op = "TfIdfVectorizer",
     .create = create_pool,
     .measure = measure_vectorizer,
     .run = run_vectorizer},
    {0},
};
