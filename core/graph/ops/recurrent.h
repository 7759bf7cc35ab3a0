/* The activations of RNN, GRU and LSTM. The IR names each by its place in this list, which
 * docs/kernels.md repeats, so the list only grows at its end. */
#ifndef EBB_CORE_GRAPH_OPS_RECURRENT_H
#define EBB_CORE_GRAPH_OPS_RECURRENT_H

enum {
    EBB_GATE_SIGMOID,
    EBB_GATE_TANH,
    EBB_GATE_RELU,
    EBB_GATE_AFFINE,
    EBB_GATE_LEAKY_RELU,
    EBB_GATE_THRESHOLDED_RELU,
    EBB_GATE_SCALED_TANH,
    EBB_GATE_HARD_SIGMOID,
    EBB_GATE_ELU,
    EBB_GATE_SOFTSIGN,
    EBB_GATE_SOFTPLUS,
    EBB_GATE_FUNCTIONS
};

#endif
