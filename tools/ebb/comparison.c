#include "tools/ebb/comparison.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tools/ebb/elements.h"

static bool have_one_form(const ebb_tensor *left, const ebb_tensor *right) {
    const size_t rank = ebb_tensor_rank(left);
    return ebb_tensor_dtype(left) == ebb_tensor_dtype(right) && rank == ebb_tensor_rank(right) &&
           memcmp(ebb_tensor_dims(left), ebb_tensor_dims(right), rank * sizeof(int64_t)) == 0;
}

static phrase list_phrase(const int64_t *numbers, size_t count) {
    phrase words = {"["};
    for (size_t i = 0; i < count; i++) {
        phrase_add(&words, "%s%" PRId64, i ? ", " : "", numbers[i]);
    }
    phrase_add(&words, "]");
    return words;
}

static phrase form_phrase(const ebb_tensor *tensor) {
    phrase words = {0};
    phrase_add(&words, "%s %s", ebb_dtype_name(ebb_tensor_dtype(tensor)),
               list_phrase(ebb_tensor_dims(tensor), ebb_tensor_rank(tensor)).text);
    return words;
}

static phrase position_phrase(const ebb_tensor *tensor, size_t index) {
    int64_t position[EBB_MAX_RANK] = {0};
    for (size_t axis = ebb_tensor_rank(tensor); axis-- > 0;) {
        const size_t size = (size_t)ebb_tensor_dims(tensor)[axis];
        position[axis] = (int64_t)(index % size);
        index /= size;
    }
    return list_phrase(position, ebb_tensor_rank(tensor));
}

/* With enough digits to tell apart any two float32. */
static phrase value_phrase(elements all, size_t index) {
    if (!is_floating(all.dtype)) {
        return element_phrase(all, index);
    }
    phrase words = {0};
    phrase_add(&words, "%.9g", element_get(all, index));
    return words;
}

static bool elements_agree(elements actual, elements expected, size_t index, tolerance allowed) {
    if (actual.dtype == EBB_INT64 || actual.dtype == EBB_UINT64) { /* a double would round them */
        return ((const uint64_t *)actual.data)[index] == ((const uint64_t *)expected.data)[index];
    }
    const double got = element_get(actual, index);
    const double wanted = element_get(expected, index);
    if (!is_floating(actual.dtype)) {
        return fabs(got - wanted) <= allowed.whole_steps;
    }
    if (!isfinite(got) || !isfinite(wanted)) {
        return got == wanted || (isnan(got) && isnan(wanted));
    }
    return fabs(got - wanted) <= allowed.absolute + allowed.relative * fabs(wanted);
}

ebb_status tensors_compare(const ebb_tensor *actual, const ebb_tensor *expected, tolerance allowed,
                           ebb_error *error) {
    if (!have_one_form(actual, expected)) {
        return FAIL(error, ERROR_CHECK, "it is %s, but should be %s", form_phrase(actual).text,
                    form_phrase(expected).text);
    }
    const elements got = elements_of(actual);
    const elements wanted = elements_of(expected);
    if (got.count == 0 || memcmp(got.data, wanted.data, ebb_tensor_bytes(actual)) == 0) {
        return EBB_OK;
    }
    size_t wrong = 0, first = 0;
    for (size_t i = got.count; i-- > 0;) {
        if (!elements_agree(got, wanted, i, allowed)) {
            wrong++;
            first = i;
        }
    }
    if (wrong == 0) {
        return EBB_OK;
    }
    return FAIL(error, ERROR_CHECK, "%zu of %zu values differ; that at %s is %s, but should be %s",
                wrong, got.count, position_phrase(actual, first).text,
                value_phrase(got, first).text, value_phrase(wanted, first).text);
}
