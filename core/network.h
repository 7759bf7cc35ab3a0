/* One model inside an engine, from an empty module to a program that runs:
 * init, choose backends, import into `module`, then compile. */
#ifndef EBB_CORE_NETWORK_H
#define EBB_CORE_NETWORK_H

#include "core/engine.h"
#include "core/schedule/chance.h"
#include "core/schedule/prepare.h"
#include "core/schedule/program.h"

typedef struct ebb_network {
    ebb_engine *engine;
    ebb_account account;
    ebb_context context;
    ebb_hold hold;
    ebb_plugin_list backends; /* in order of preference; once compiled, those in use */
    bool entered;             /* the scheduler */
    ebb_module module;
    ebb_weight *weights;
    ebb_program program;
    int64_t plan_budget; /* its share of the scheduler's */
    ebb_line line;
    ebb_dice dice;
    uint64_t load_excess_bytes; /* on the host at the peak of its load, beyond what it keeps */
} ebb_network;

/* It must not move afterwards. `name` is for messages, and must last as long. */
void ebb_network_init(ebb_network *network, ebb_engine *engine, const char *name, uint64_t limit);
/* At any point after init. */
void ebb_network_destroy(ebb_network *network);

/* Some of the held plugins, the reference backend among them. Makes their ops known to importers.
 */
EBB_MUST_CHECK ebb_status ebb_network_use_backends(ebb_network *network,
                                                   const ebb_plugin_list *backends,
                                                   ebb_error *error);

/* Verifies, simplifies, places, fuses, prepares and stages the imported module. Bit i of
 * `disabled_passes` switches pass i off. Afterwards nothing depends on the model's file. */
EBB_MUST_CHECK ebb_status ebb_network_compile(ebb_network *network, uint64_t disabled_passes,
                                              ebb_error *error);

/* Once it is compiled, lets the plugins that it does not use be unloaded. */
void ebb_network_let_go_of_the_rest(ebb_network *network);

#endif
