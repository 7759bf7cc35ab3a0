#include "core/network.h"

#include "core/graph/verify.h"
#include "core/passes/passes.h"
#include "core/schedule/conversions.h"

/* A plan takes about half a KiB for each node, so this keeps the last few, or many small ones. */
#define PLAN_CACHE_BYTES ((int64_t)512 << 10)
#define PLAN_CACHE_BYTES_PER_NODE ((int64_t)2 << 10)

void ebb_network_init(ebb_network *network, ebb_engine *engine, const char *name, uint64_t limit) {
    *network = (ebb_network){.engine = engine,
                             .account = {.limit = limit, .of_model = true},
                             .context = {.scheduler = &engine->scheduler, .tag = engine->tag}};
    network->context.tag.model = &network->account;
    ebb_module_init(&network->module, network->context.tag);
    ebb_line_init(&network->line, EBB_REFUSED_BY_MODEL);
    ebb_registry_hold(&engine->registry, &network->hold, name, &network->account);
}

void ebb_network_destroy(ebb_network *network) {
    ebb_cache *plans = &network->engine->scheduler.plans;
    ebb_cache_drop(plans, &network->account);
    ebb_cache_add_budget(plans, -network->plan_budget);
    ebb_line_destroy(&network->line);
    ebb_unprepare(&network->module, network->weights);
    ebb_module_destroy(&network->module);
    if (network->entered) {
        ebb_scheduler_leave(&network->engine->scheduler);
    }
    ebb_registry_let_go(&network->engine->registry, &network->hold);
    ebb_return_free_heap();
}

ebb_status ebb_network_use_backends(ebb_network *network, const ebb_plugin_list *backends,
                                    ebb_error *error) {
    ebb_module *module = &network->module;
    network->backends = *backends;
    size_t count = 0;
    for (size_t i = 0; i < backends->count; i++) {
        for (const ebb_registered_op *op = backends->at[i]->ops; op; op = op->next) {
            count++;
        }
    }
    const ebb_schema **schemas =
        ebb_region_allocate(&module->region, count, sizeof *schemas, error);
    if (!schemas) {
        return EBB_ERROR_MEMORY;
    }
    for (size_t i = 0; i < backends->count; i++) {
        for (const ebb_registered_op *op = backends->at[i]->ops; op; op = op->next) {
            schemas[module->plugin_schema_count++] = &op->schema;
        }
    }
    module->plugin_schemas = schemas;
    return EBB_OK;
}

static void list_backends_in_use(ebb_network *network) {
    ebb_plugin_list used = {.count = 0};
    for (uint32_t i = 0; i < network->program.node_count; i++) {
        ebb_plugin_list_add_for_node(&used, network->program.nodes[i]);
    }
    for (size_t i = 0; i < network->backends.count; i++) {
        ebb_plugin *plugin = network->backends.at[i];
        for (uint32_t device = 1; device < network->program.device_count; device++) {
            if (network->program.devices[device]->plugin == &plugin->account) {
                ebb_plugin_list_add(&used, plugin); /* perhaps only for an input or an output */
            }
        }
    }
    network->backends = used;
}

ebb_status ebb_network_compile(ebb_network *network, uint64_t disabled_passes, ebb_error *error) {
    ebb_module *module = &network->module;
    const ebb_placer placer = {
        .backends = network->backends.at,
        .backend_count = network->backends.count,
        .reference = ebb_plugin_list_find(&network->backends, EBB_REFERENCE_BACKEND),
        .context = &network->context,
    };
    EBB_TRY(ebb_graph_verify(module->main, error));
    ebb_scheduler_enter(&network->engine->scheduler);
    network->entered = true;
    EBB_TRY(ebb_passes_run(&placer, module->main, EBB_PHASE_SIMPLIFY, disabled_passes, error));
    EBB_TRY(ebb_place_graph(&placer, module->main, error));
    EBB_TRY(ebb_passes_run(&placer, module->main, EBB_PHASE_FUSE, disabled_passes, error));
    for (uint32_t i = 0; i < module->main->input_count; i++) {
        module->main->inputs[i]->device = module->inputs[i].device;
    }
    EBB_TRY(ebb_insert_conversions(&placer, module->main, error));
    EBB_TRY(ebb_prepare(&network->context, module, &network->weights, error));
    ebb_module_end_load(module);
    EBB_TRY(ebb_program_build(module, &network->program, error));
    network->context.tiles = ebb_phase_is_on(EBB_PHASE_PLAN, disabled_passes);
    network->plan_budget =
        PLAN_CACHE_BYTES + network->program.node_count * PLAN_CACHE_BYTES_PER_NODE;
    ebb_cache_add_budget(&network->engine->scheduler.plans, network->plan_budget);
    list_backends_in_use(network);
    return EBB_OK;
}

void ebb_network_let_go_of_the_rest(ebb_network *network) {
    ebb_registry_narrow(&network->engine->registry, &network->hold, &network->backends);
}
