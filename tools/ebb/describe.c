#include "tools/ebb/describe.h"

#include <string.h>

json_t *describe_tensor(const char *name, ebb_dtype dtype, const int64_t *dims, int64_t rank) {
    return json_pack("{so ss so}", "name", text_value(name), "dtype", ebb_dtype_name(dtype),
                     "shape", shape_value(dims, rank));
}

static json_t *describe_node_info(const ebb_node_info *node) {
    return json_pack("{so so so sI}", "name", text_value(node->name), "op", text_value(node->op),
                     "backend", text_value(node->backend), "depth", (json_int_t)node->depth);
}

json_t *describe_node(const ebb_model *model, size_t index) {
    const ebb_node_info *node = ebb_model_node_at(model, index);
    return node ? with_member(describe_node_info(node), "index", json_integer((json_int_t)index))
                : json_null();
}

json_t *describe_nodes(const ebb_model *model) {
    json_t *nodes = json_array();
    const ebb_node_info *node = NULL;
    for (size_t i = 0; (node = ebb_model_node_at(model, i)); i++) {
        nodes = with_item(nodes, describe_node_info(node));
    }
    return nodes;
}

static bool agree_on(const json_t *left, const json_t *right, const char *key) {
    return strcmp(text_at(left, key), text_at(right, key)) == 0;
}

/* The position of the node's op and backend in `ops`, or its size. */
static size_t find_op(const json_t *ops, const json_t *node) {
    size_t at = 0;
    while (at < json_array_size(ops) && !(agree_on(json_array_get(ops, at), node, "op") &&
                                          agree_on(json_array_get(ops, at), node, "backend"))) {
        at++;
    }
    return at;
}

json_t *describe_ops(const json_t *nodes) {
    json_t *ops = json_array();
    for (size_t i = 0; ops && i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const size_t at = find_op(ops, node);
        if (at == json_array_size(ops)) {
            ops = with_item(ops, json_pack("{sO sO}", "op", json_object_get(node, "op"), "backend",
                                           json_object_get(node, "backend")));
        }
        json_t *op = with_one_counted(json_incref(json_array_get(ops, at)), "count");
        if (json_object_get(node, "ms")) {
            op = with_member(op, "ms", json_real(number_at(op, "ms") + number_at(node, "ms")));
        }
        if (json_array_set_new(ops, at, op) != 0) {
            json_decref(ops);
            ops = NULL;
        }
    }
    return ops;
}

json_t *describe_placement(const ebb_model *model) {
    json_t *counts = json_object();
    const ebb_node_info *node = NULL;
    for (size_t i = 0; (node = ebb_model_node_at(model, i)); i++) {
        if (node->backend) {
            counts = with_one_counted(counts, node->backend);
        }
    }
    return counts;
}

phrase tensor_phrase(const json_t *tensor) {
    const json_t *sizes = json_object_get(tensor, "shape");
    const json_t *names = json_object_get(tensor, "dim_names");
    phrase words = {0};
    phrase_add(&words, "%s [%s", text_at(tensor, "dtype"), json_is_null(sizes) ? "..." : "");
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        const json_t *size = json_array_get(sizes, axis);
        const char *name = json_string_value(json_array_get(names, axis));
        phrase_add(&words, "%s", axis ? ", " : "");
        if (json_is_integer(size)) {
            phrase_add(&words, "%" JSON_INTEGER_FORMAT, json_integer_value(size));
        } else {
            phrase_add(&words, "%s", name && *name ? name : "?");
        }
    }
    phrase_add(&words, "]");
    return words;
}

phrase node_phrase(const json_t *node) {
    phrase words = {0};
    phrase_add(&words, "%s '%s'", text_at(node, "op"), text_at(node, "name"));
    return words;
}

const char *verdict_text(const json_t *report) {
    if (!json_is_true(json_object_get(report, "fits"))) {
        return "the request does not fit";
    }
    return json_is_true(json_object_get(report, "exact")) ? "the request fits"
                                                          : "the known part of the request fits";
}

const char *backend_text(const json_t *node) {
    const char *name = text_at(node, "backend");
    return *name ? name : "-";
}

void print_placement(const json_t *report) {
    phrase words = {0};
    const char *backend = NULL;
    json_t *count = NULL;
    json_object_foreach(json_object_get(report, "nodes_by_backend"), backend, count) {
        phrase_add(&words, "%s%" JSON_INTEGER_FORMAT " on %s", *words.text ? ", " : "",
                   json_integer_value(count), backend);
    }
    print_line("nodes          %s", *words.text ? words.text : "none that needs a backend");
}
