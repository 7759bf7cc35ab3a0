#include "core/passes/match.h"

#include <float.h>
#include <math.h>

ebb_match ebb_match_begin(ebb_node *anchor) {
    return (ebb_match){.nodes = {anchor}, .count = 1, .root = anchor};
}

static bool add_node(ebb_match *match, ebb_node *node) {
    for (size_t i = 0; i < match->count; i++) {
        if (match->nodes[i] == node) {
            return true;
        }
    }
    if (match->count == EBB_MATCH_CAPACITY || node->unrunnable) {
        return false;
    }
    match->nodes[match->count++] = node;
    return true;
}

ebb_node *ebb_match_producer(ebb_match *match, const ebb_value *value, const char *op) {
    ebb_node *node = value && !value->constant ? value->producer : NULL;
    return node && ebb_node_is(node, "", op) && add_node(match, node) ? node : NULL;
}

bool ebb_match_extend(ebb_match *match, ebb_node *node) {
    if (!add_node(match, node)) {
        return false;
    }
    match->root = node;
    return true;
}

static bool read_scalar(const ebb_value *value, double *out_number) {
    if (!value || !value->tensor.data || ebb_shape_elements(&value->tensor.shape) != 1) {
        return false;
    }
    *out_number = ebb_tensor_double_at(&value->tensor, 0);
    return true;
}

bool ebb_match_scalar(ebb_match *match, const ebb_value *value, double *out_number) {
    if (!read_scalar(value, out_number)) {
        return false;
    }
    if (value->tensor.shape.rank > match->scalar_rank) {
        match->scalar_rank = value->tensor.shape.rank;
    }
    return true;
}

ebb_value *ebb_match_beside_scalar(ebb_match *match, const ebb_node *node, double *out_number) {
    if (ebb_match_scalar(match, node->inputs[1], out_number)) {
        return node->inputs[0];
    }
    return ebb_match_scalar(match, node->inputs[0], out_number) ? node->inputs[1] : NULL;
}

static uint32_t uses_within(const ebb_match *match, const ebb_value *value) {
    uint32_t uses = 0;
    for (size_t i = 0; i < match->count; i++) {
        for (uint32_t input = 0; input < match->nodes[i]->input_count; input++) {
            uses += match->nodes[i]->inputs[input] == value;
        }
    }
    return uses;
}

bool ebb_match_is_replaceable(const ebb_match *match, const ebb_value *input) {
    if (match->scalar_rank > 0 && match->scalar_rank > input->tensor.shape.rank) {
        return false;
    }
    for (size_t i = 0; i < match->count; i++) {
        const ebb_value *output = match->nodes[i]->outputs[0];
        if (match->nodes[i] != match->root && uses_within(match, output) != output->use_count) {
            return false;
        }
    }
    return true;
}

ebb_node *ebb_sole_consumer(const ebb_value *value) {
    return value->use_count == 1 && value->uses->node->schema ? value->uses->node : NULL;
}

ebb_value *ebb_other_operand(const ebb_node *node, const ebb_value *value) {
    return node->inputs[node->inputs[0] == value ? 1 : 0];
}

bool ebb_shape_is_suffix(const ebb_shape *part, const ebb_shape *whole, int32_t count) {
    if (whole->rank < count) {
        return false;
    }
    ebb_shape suffix = {.rank = count};
    memcpy(suffix.dims, whole->dims + (whole->rank - count), (size_t)count * sizeof(int64_t));
    return ebb_shape_equal(part, &suffix);
}

bool ebb_clip_bounds(const ebb_node *clip, double *out_low, double *out_high) {
    *out_low = -INFINITY;
    *out_high = INFINITY;
    return (!clip->inputs[1] || read_scalar(clip->inputs[1], out_low)) &&
           (!clip->inputs[2] || read_scalar(clip->inputs[2], out_high));
}

bool ebb_is_exact_float(double number) {
    return isinf(number) || (fabs(number) <= FLT_MAX && (float)number == number);
}

bool ebb_reads_only_constants(const ebb_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant) {
            return false;
        }
    }
    return true;
}
