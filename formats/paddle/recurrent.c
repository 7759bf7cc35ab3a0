/* rnn: a stack of LSTM, GRU or plain layers, each of which becomes one node. */
#include "core/graph/ops/recurrent.h"

#include "formats/paddle/translations.h"

enum { X, STATES, WEIGHTS, LENGTHS };
enum { MOST_FUNCTIONS = 3 };

typedef struct cell {
    const char *mode;
    const char *op;
    size_t states;
    pd_list gates; /* the place in Paddle's weights of each of the IR's */
    pd_list functions;
} cell;

static const cell cells[] = {
    {"LSTM", "LSTM", 2, {4, {0, 3, 1, 2}}, {3, {EBB_GATE_SIGMOID, EBB_GATE_TANH, EBB_GATE_TANH}}},
    {"GRU", "GRU", 1, {3, {1, 0, 2}}, {2, {EBB_GATE_SIGMOID, EBB_GATE_TANH}}},
    {"RNN_TANH", "RNN", 1, {1, {0}}, {1, {EBB_GATE_TANH}}},
    {"RNN_RELU", "RNN", 1, {1, {0}}, {1, {EBB_GATE_RELU}}},
};

/* The list has the input's and the state's matrix for each direction of each layer, and then their
 * biases in the same order. This joins the directions of one of those, with the IR's gates. */
static ebb_value *joined(pd_builder *self, const cell *kind, size_t first, size_t directions) {
    ebb_value *parts[2];
    for (size_t i = 0; i < directions; i++) {
        ebb_value *weights = pd_member(self, WEIGHTS, first + 2 * i);
        ebb_value *by_gate = PD_RESHAPE(self, weights, kind->gates.count, -1);
        ebb_value *ordered = pd_gather(self, by_gate, 0, pd_constant_list(self, &kind->gates));
        parts[i] = pd_unsqueeze(self, pd_reshape(self, ordered, PD_OP(self, "Shape", weights)), 0);
    }
    return pd_concat(self, 0, parts, directions);
}

static ebb_node *add_layer(pd_builder *self, const cell *kind, ebb_value *x, size_t layer,
                           size_t directions) {
    static const float parameters[2 * MOST_FUNCTIONS] = {0};
    pd_list functions = {.count = kind->functions.count * (int32_t)directions};
    for (int32_t i = 0; i < functions.count; i++) {
        functions.at[i] = kind->functions.at[i % kind->functions.count];
    }
    const ebb_attribute attributes[] = {
        PD_STRING("direction", directions == 2 ? "bidirectional" : "forward"),
        PD_INTS("activations", functions),
        {.kind = EBB_ATTRIBUTE_FLOATS,
         .name = "activation_alpha",
         .count = functions.count,
         .floats = parameters},
        {.kind = EBB_ATTRIBUTE_FLOATS,
         .name = "activation_beta",
         .count = functions.count,
         .floats = parameters},
        PD_INT(strcmp(kind->op, "GRU") == 0 ? "linear_before_reset" : NULL, true),
        {0}};
    const size_t matrices = 2 * layer * directions;
    const size_t biases = pd_length(self, WEIGHTS) / 2 + matrices;
    ebb_value *inputs[7] = {
        x, joined(self, kind, matrices, directions), joined(self, kind, matrices + 1, directions),
        PD_CONCAT(self, 1, joined(self, kind, biases, directions),
                  joined(self, kind, biases + 1, directions)),
        pd_length(self, LENGTHS) ? pd_cast(self, pd_input(self, LENGTHS), EBB_INT32) : NULL};
    for (size_t i = 0; i < kind->states; i++) {
        inputs[5 + i] = pd_slice(self, pd_member(self, STATES, i), 0, (int64_t)(layer * directions),
                                 (int64_t)((layer + 1) * directions));
    }
    return pd_node(self, kind->op, attributes, inputs, 5 + kind->states, 1 + kind->states);
}

void pd_rnn(pd_builder *self) {
    const cell *kind = cells;
    while (kind < cells + EBB_COUNT_OF(cells) && !pd_text_is(self, "mode", kind->mode)) {
        kind++;
    }
    const size_t directions = pd_int(self, "is_bidirec", false) ? 2 : 1;
    const size_t layers = pd_length(self, WEIGHTS) / (4 * directions);
    if (kind == cells + EBB_COUNT_OF(cells)) {
        PD_DECLINE(self, "mode '%.80s' is not supported", pd_text(self, "mode", ""));
        return;
    }
    if (layers == 0 || (int64_t)layers != pd_int(self, "num_layers", 1) ||
        pd_length(self, WEIGHTS) % (4 * directions)) {
        PD_REFUSE(self, "each layer must have two matrices and two biases for each direction");
    }
    ebb_value **last_states = pd_scratch(self, 2 * layers, sizeof *last_states);
    if (!last_states) {
        return;
    }
    ebb_value *x = pd_input(self, X);
    for (size_t layer = 0; layer < layers; layer++) {
        const ebb_node *node = add_layer(self, kind, x, layer, directions);
        x = PD_RESHAPE(self, pd_transpose(self, pd_result(self, node, 0), PD_LIST(0, 2, 1, 3)), 0,
                       0, -1);
        for (size_t i = 0; i < kind->states; i++) {
            last_states[i * layers + layer] = pd_result(self, node, 1 + i);
        }
    }
    pd_give(self, 0, x);
    for (size_t i = 0; i < kind->states; i++) {
        pd_give_member(self, 2, i, pd_concat(self, 0, last_states + i * layers, layers));
    }
}
