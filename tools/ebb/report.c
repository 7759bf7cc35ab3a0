#include "tools/ebb/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Beyond this, one long name would push every row's other columns off the screen. */
enum { WIDEST_COLUMN = 48 };

ebb_status report_add(json_t *report, json_t *members, ebb_error *error) {
    return json_object_update_new(report, members) == 0 ? EBB_OK : OUT_OF_MEMORY(error);
}

static char *valid_copy(const char *text) {
    char *copy = strdup(text);
    if (copy) {
        text_make_valid(copy);
    }
    return copy;
}

json_t *text_value(const char *text) {
    if (!text) {
        return json_null();
    }
    char *copy = valid_copy(text);
    json_t *value = json_string(copy);
    free(copy);
    return value;
}

json_t *number_value(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *measured_value(uint64_t figure) {
    return figure ? json_integer((json_int_t)figure) : json_null();
}

json_t *shape_value(const int64_t *dims, int64_t rank) {
    json_t *sizes = rank < 0 ? json_null() : json_array();
    for (int64_t axis = 0; axis < rank; axis++) {
        sizes = with_item(sizes, dims[axis] < 0 ? json_null() : json_integer(dims[axis]));
    }
    return sizes;
}

static json_t *unless_failed(json_t *container, int result) {
    if (result != 0) {
        json_decref(container);
        return NULL;
    }
    return container;
}

json_t *with_item(json_t *array, json_t *item) {
    return unless_failed(array, json_array_append_new(array, item));
}

json_t *with_member(json_t *object, const char *key, json_t *value) {
    char *copy = valid_copy(key);
    const int result = json_object_set_new(object, copy, value);
    free(copy);
    return unless_failed(object, result);
}

json_t *with_one_counted(json_t *object, const char *key) {
    return with_member(object, key, json_integer((json_int_t)number_at(object, key) + 1));
}

typedef struct ranked {
    double number;
    size_t position;
} ranked;

static int compare_ranked(const void *left, const void *right) {
    const ranked *first = left;
    const ranked *second = right;
    if (first->number != second->number) {
        return first->number > second->number ? -1 : 1;
    }
    return (first->position > second->position) - (first->position < second->position);
}

json_t *sorted_by(json_t *array, const char *key) {
    const size_t count = json_array_size(array);
    ranked *order = calloc(count + 1, sizeof *order);
    json_t *sorted = NULL;
    if (array && order) {
        for (size_t i = 0; i < count; i++) {
            order[i] = (ranked){number_at(json_array_get(array, i), key), i};
        }
        qsort(order, count, sizeof *order, compare_ranked);
        sorted = json_array();
        for (size_t i = 0; i < count; i++) {
            sorted = with_item(sorted, json_incref(json_array_get(array, order[i].position)));
        }
    }
    free(order);
    json_decref(array);
    return sorted;
}

const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

phrase bytes_at(const json_t *object, const char *key) {
    const json_t *bytes = json_object_get(object, key);
    return json_is_integer(bytes) ? bytes_phrase((uint64_t)json_integer_value(bytes))
                                  : (phrase){"unknown"};
}

int column_width(const json_t *array, const char *key) {
    size_t width = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const size_t length = strnlen(text_at(json_array_get(array, i), key), WIDEST_COLUMN);
        width = length > width ? length : width;
    }
    return (int)width;
}
