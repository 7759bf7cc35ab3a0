/* The messages that more than one part of the importer reads. */
#ifndef EBB_FORMATS_ONNX_LAYOUTS_H
#define EBB_FORMATS_ONNX_LAYOUTS_H

#include "formats/protobuf.h"

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_SPARSE_INITIALIZER = 15
};
static const ebb_pb_layout graph_layout = {"GraphProto",
                                           {[GRAPH_NODE] = EBB_PB_BYTES,
                                            [GRAPH_NAME] = EBB_PB_BYTES,
                                            [GRAPH_INITIALIZER] = EBB_PB_BYTES,
                                            [GRAPH_INPUT] = EBB_PB_BYTES,
                                            [GRAPH_OUTPUT] = EBB_PB_BYTES,
                                            [GRAPH_SPARSE_INITIALIZER] = EBB_PB_BYTES}};

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8
};
static const ebb_pb_layout node_layout = {"NodeProto",
                                          {[NODE_INPUT] = EBB_PB_BYTES,
                                           [NODE_OUTPUT] = EBB_PB_BYTES,
                                           [NODE_NAME] = EBB_PB_BYTES,
                                           [NODE_OP] = EBB_PB_BYTES,
                                           [NODE_ATTRIBUTE] = EBB_PB_BYTES,
                                           [NODE_DOMAIN] = EBB_PB_BYTES,
                                           [NODE_OVERLOAD] = EBB_PB_BYTES}};

#endif
