/* Ops that decide what runs, and where and how a value is stored. */
#include "core/graph/ops/families.h"
#include "core/graph/ops/rules.h"
#include "core/graph/ops/tiles.h"

/* The verifier infers these from their bodies. */
#define CONTROL (EBB_SCHEMA_CONTROL | EBB_SCHEMA_VARIADIC_INPUTS | EBB_SCHEMA_VARIADIC_OUTPUTS)

const ebb_schema ebb_control_schemas[] = {
    {EBB_OP("If", "*", 1, "*", NULL), .flags = CONTROL},
    {EBB_OP("Loop", "*", 0, "*", NULL), .flags = CONTROL},
    {EBB_OP("Scan", "*", 0, "*", NULL), .flags = CONTROL,
     .attributes = EBB_ATTRIBUTES(
         EBB_MUST_HAVE("num_scan_inputs", INT), EBB_INT("batched", 0),
         EBB_MAY_HAVE("scan_input_axes", INTS), EBB_MAY_HAVE("scan_input_directions", INTS),
         EBB_MAY_HAVE("scan_output_axes", INTS), EBB_MAY_HAVE("scan_output_directions", INTS))},
    {EBB_OP("Reorder", "T", 1, "T", ebb_infer_same_shape), .tile = ebb_tile_broadcast,
     .domain = EBB_DOMAIN},
    {EBB_OP("Transfer", "T", 1, "T", ebb_infer_same_shape), .domain = EBB_DOMAIN,
     .flags = EBB_SCHEMA_TRANSFER},
    {0},
};
