/* TfIdfVectorizer, over integers. */
#include <inttypes.h>

#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"

/* The pool has all its 1-grams, then its 2-grams and so on; `ngram_counts` says where each start.
 */
static ebb_status count_pool(const ebb_op *op, int64_t *out_count, ebb_error *error) {
    const ebb_attribute *starts = ebb_op_attribute(op, "ngram_counts");
    const int64_t pool = ebb_op_attribute(op, "pool_int64s")->count;
    *out_count = 0;
    for (int64_t length = 1; length <= starts->count; length++) {
        const int64_t start = starts->ints[length - 1];
        const int64_t end = length < starts->count ? starts->ints[length] : pool;
        if (start < 0 || end < start || end > pool || (end - start) % length != 0) {
            return EBB_REFUSE(
                error, "ngram_counts does not mark whole %" PRId64 "-grams in a pool of %" PRId64,
                length, pool);
        }
        *out_count += (end - start) / length;
    }
    return EBB_OK;
}

static ebb_status count_columns(const ebb_op *op, int64_t *out_columns, ebb_error *error) {
    const ebb_attribute *columns = ebb_op_attribute(op, "ngram_indexes");
    const ebb_attribute *weights = ebb_op_attribute(op, "weights");
    int64_t grams = 0;
    EBB_TRY(count_pool(op, &grams, error));
    if (columns->count != grams) {
        return EBB_REFUSE(error, "the pool has %" PRId64 " n-grams, but ngram_indexes has %" PRId64,
                          grams, columns->count);
    }
    *out_columns = 0;
    for (int64_t i = 0; i < grams; i++) {
        if (columns->ints[i] < 0 || columns->ints[i] >= EBB_MAX_DIM) {
            return EBB_REFUSE(error, "ngram_indexes has %" PRId64 ", which is no column",
                              columns->ints[i]);
        }
        *out_columns = ebb_max(*out_columns, columns->ints[i] + 1);
    }
    if (weights && weights->count > 0 && weights->count < *out_columns &&
        strcmp(ebb_op_string(op, "mode"), "TF") != 0) {
        return EBB_REFUSE(error, "there are %" PRId64 " weights for %" PRId64 " columns",
                          weights->count, *out_columns);
    }
    return EBB_OK;
}

static ebb_status infer_vectorizer(const ebb_inference *inference, ebb_error *error) {
    const int64_t shortest = ebb_op_int(inference->op, "min_gram_length");
    const int64_t longest = ebb_op_int(inference->op, "max_gram_length");
    if (shortest < 1 || longest < shortest) {
        return EBB_REFUSE(error,
                          "no n-gram has a length from %" PRId64 " to %" PRId64 ": the least is 1",
                          shortest, longest);
    }
    if (ebb_op_int(inference->op, "max_skip_count") < 0) {
        return EBB_REFUSE(error, "max_skip_count must not be negative");
    }
    EBB_TRY(ebb_require_rank(ebb_input_shape(inference, 0), "the input", 1, 2, error));
    ebb_shape *output = ebb_output_shape(inference);
    *output = *ebb_input_shape(inference, 0);
    return count_columns(inference->op, &output->dims[output->rank - 1], error);
}

const ebb_schema ebb_ngram_schemas[] = {
    {EBB_OP("TfIdfVectorizer", "I", 1, "f", infer_vectorizer),
     .attributes = EBB_ATTRIBUTES(
         EBB_MUST_CHOOSE("mode", "TF", "IDF", "TFIDF"), EBB_MUST_HAVE("min_gram_length", INT),
         EBB_MUST_HAVE("max_gram_length", INT), EBB_MUST_HAVE("max_skip_count", INT),
         EBB_MUST_HAVE("pool_int64s", INTS), EBB_MUST_HAVE("ngram_counts", INTS),
         EBB_MUST_HAVE("ngram_indexes", INTS), EBB_MAY_HAVE("weights", FLOATS))},
    {0},
};
