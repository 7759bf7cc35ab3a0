/* A model behind its handle. Nothing in it changes after load but the network's plans and dice. */
#ifndef EBB_API_MODEL_H
#define EBB_API_MODEL_H

#include "api/runtime.h"
#include "core/network.h"

struct ebb_model {
    ebb_runtime *runtime;
    ebb_network network;
    /* What it shows of itself, in the module's region. */
    ebb_port_info *inputs;
    ebb_port_info *outputs;
    ebb_node_info *nodes;
    ebb_metadata_entry *metadata;
    size_t metadata_count;
    char name[];
};

/* Fills in what a compiled model shows of itself. */
EBB_MUST_CHECK ebb_status ebb_model_describe(ebb_model *model, ebb_error *error);

#endif
