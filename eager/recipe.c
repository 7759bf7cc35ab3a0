/* Finding and making recipes. */
#include "eager/recipe.h"

#include "core/graph/verify.h"
#include "core/schedule/conversions.h"
#include "core/schedule/placement.h"
#include "eager/gradients/rules.h"

/* Below this an op uses no other thread, and leaves little in the pool. */
#define LEAST_LARGE_BYTES 16384
#define WEIGHTS 1

typedef struct key_writer {
    char *bytes;
    size_t capacity;
    size_t size; /* goes on counting past the capacity */
} key_writer;

static inline void put(key_writer *key, const void *bytes, size_t size) {
    if (size && key->size + size <= key->capacity) {
        memcpy(key->bytes + key->size, bytes, size);
    }
    key->size += size;
}

static void put_attribute(key_writer *key, const ebb_attribute *attribute) {
    const int32_t kind = attribute->kind;
    const bool is_list = kind == EBB_ATTRIBUTE_INTS || kind == EBB_ATTRIBUTE_FLOATS;
    const int64_t header[] = {kind, is_list ? attribute->count : 1};
    put(key, header, sizeof header);
    put(key, attribute->name, strlen(attribute->name) + 1);
    if (kind == EBB_ATTRIBUTE_STRING) {
        put(key, attribute->string, strlen(attribute->string) + 1);
    } else if (kind == EBB_ATTRIBUTE_INT || kind == EBB_ATTRIBUTE_INTS) {
        put(key, attribute->ints, (size_t)header[1] * sizeof(int64_t));
    } else {
        put(key, attribute->floats, (size_t)header[1] * sizeof(float));
    }
}

/* A backend that is loaded later may take an op over, so the number of loads is part of it. */
static void put_order(key_writer *key, const ebb_eager *eager, const ebb_order *order) {
    const uint64_t header[] = {(uintptr_t)eager, eager->config.engine->registry.additions,
                               order->input_count << 32 | order->output_count << 1 |
                                   order->is_recorded};
    put(key, header, sizeof header);
    for (size_t i = 0; i < order->input_count; i++) {
        const ebb_tensor *input = &order->inputs[i];
        const uint64_t form[] = {(uint64_t)input->dtype << 32 | (uint32_t)input->shape.rank,
                                 (uintptr_t)(input->buffer ? input->buffer->device : NULL)};
        put(key, form, sizeof form);
        put(key, input->shape.dims, (size_t)input->shape.rank * sizeof(int64_t));
    }
    put(key, order->op, strlen(order->op) + 1);
    for (const ebb_attribute *const *at = order->attributes; at && *at; at++) {
        put_attribute(key, *at);
    }
}

static bool is_named(const ebb_schema *schema, const char *op) {
    const char *domain = ebb_schema_domain(schema);
    const size_t length = strlen(domain);
    return length ? strncmp(op, domain, length) == 0 && op[length] == '.' &&
                        strcmp(op + length + 1, schema->name) == 0
                  : strcmp(op, schema->name) == 0;
}

static ebb_status find_schema(const ebb_plugin_list *backends, const char *op,
                              const ebb_schema **out_schema, ebb_error *error) {
    for (size_t i = 0; i < backends->count; i++) {
        for (const ebb_registered_op *own = backends->at[i]->ops; own; own = own->next) {
            if (is_named(&own->schema, op)) {
                *out_schema = &own->schema;
                return EBB_OK;
            }
        }
    }
    const size_t prefix = strlen(EBB_DOMAIN ".");
    const ebb_schema *schema = *out_schema = strncmp(op, EBB_DOMAIN ".", prefix) == 0
                                                 ? ebb_schema_find(EBB_DOMAIN, op + prefix)
                                                 : ebb_schema_find("", op);
    if (!schema) {
        ebb_nearest nearest = {.wanted = op};
        for (size_t i = 0; i < backends->count; i++) {
            for (const ebb_registered_kernel *at = backends->at[i]->kernels; at; at = at->next) {
                ebb_nearest_offer(&nearest,
                                  ebb_op_text(at->definition.domain, at->definition.op).text);
            }
        }
        ebb_error_set(error, EBB_ERROR_UNSUPPORTED, "there is no op '%.160s'", op);
        ebb_nearest_suggest(&nearest, error);
        return EBB_ERROR_UNSUPPORTED;
    }
    if (schema->flags & (EBB_SCHEMA_CONTROL | EBB_SCHEMA_TRANSFER)) {
        return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED, "%s runs only inside a model", op);
    }
    return EBB_OK;
}

static ebb_status add_inputs(ebb_recipe *recipe, const ebb_order *order, ebb_error *error) {
    ebb_module *module = &recipe->module;
    recipe->input_count = (uint32_t)order->input_count;
    if (!(recipe->inputs = ebb_region_allocate(&module->region, order->input_count,
                                               sizeof *recipe->inputs, error))) {
        return EBB_ERROR_MEMORY;
    }
    for (size_t i = 0; i < order->input_count; i++) {
        const ebb_tensor *given = &order->inputs[i];
        if (!given->buffer) {
            continue;
        }
        ebb_value *value = ebb_value_create(module, "", error);
        if (!(recipe->inputs[i] = value)) {
            return EBB_ERROR_MEMORY;
        }
        value->tensor = (ebb_tensor){.dtype = given->dtype, .shape = given->shape};
        value->device = given->buffer->device;
        recipe->is_large |= ebb_tensor_size(given) >= LEAST_LARGE_BYTES;
    }
    return EBB_OK;
}

static ebb_status add_node(ebb_recipe *recipe, const ebb_order *order, const ebb_schema *schema,
                           ebb_error *error) {
    ebb_module *module = &recipe->module;
    const ebb_gradient *gradient = recipe->gradient = ebb_gradient_find(order->op);
    const bool needs_second = order->is_recorded && gradient && gradient->saves & EBB_SAVES_SECOND;
    recipe->output_count =
        needs_second && order->output_count == 1 ? 2 : (uint32_t)order->output_count;
    if (!(module->main = ebb_graph_create(module, NULL, error)) ||
        !(recipe->node = ebb_node_create(module->main, schema, "", recipe->inputs,
                                         order->input_count, recipe->output_count, error))) {
        return error->status;
    }
    ebb_node_insert(recipe->node, NULL);
    for (const ebb_attribute *const *at = order->attributes; at && *at; at++) {
        EBB_TRY(ebb_node_set_attribute(recipe->node, *at, error));
    }
    EBB_TRY(
        ebb_graph_set_outputs(module->main, recipe->node->outputs, recipe->output_count, error));
    if (ebb_node_verify(recipe->node, error) != EBB_OK) {
        error->status = error->status == EBB_ERROR_MODEL ? EBB_ERROR_INPUT : error->status;
        return error->status;
    }
    return EBB_OK;
}

/* The fast convolutions take only weights that they have packed. Packing them again at each call
 * costs far less than doing without. */
static ebb_status offer_fresh_weights(const ebb_placer *placer, ebb_node *node,
                                      const ebb_plugin *backend, const ebb_tensor *given,
                                      ebb_error *error) {
    ebb_value *weights = node->inputs[WEIGHTS];
    if (backend->devices || weights->device) {
        return EBB_OK;
    }
    weights->constant = true;
    weights->tensor.data = ebb_shape_is_small(&given->shape) ? given->data : NULL;
    const ebb_status status = ebb_place_on(placer, node, backend, error);
    weights->tensor.data = NULL;
    weights->constant = node->kernel != NULL;
    return status;
}

static ebb_status place(const ebb_placer *placer, ebb_node *node, const ebb_order *order,
                        ebb_error *error) {
    const bool has_weights =
        ebb_node_is(node, "", "Conv") || ebb_node_is(node, "", "ConvTranspose");
    for (size_t i = 0; i < placer->backend_count && !node->kernel; i++) {
        EBB_TRY(ebb_place_on(placer, node, placer->backends[i], error));
        if (!node->kernel && has_weights) {
            EBB_TRY(offer_fresh_weights(placer, node, placer->backends[i], &order->inputs[WEIGHTS],
                                        error));
        }
    }
    if (node->kernel || ebb_node_has(node, EBB_SCHEMA_VIEW)) {
        return EBB_OK;
    }
    return EBB_FAIL(error, EBB_ERROR_UNSUPPORTED,
                    "no backend takes %s with these inputs and attributes", order->op);
}

/* Results stay where the op leaves them. */
static ebb_status connect(const ebb_placer *placer, ebb_recipe *recipe, ebb_error *error) {
    ebb_module *module = &recipe->module;
    const ebb_node *node = recipe->node;
    if (!(module->outputs = ebb_region_allocate(&module->region, recipe->output_count,
                                                sizeof *module->outputs, error))) {
        return EBB_ERROR_MEMORY;
    }
    for (uint32_t i = 0; i < recipe->output_count; i++) {
        module->outputs[i].device = node->kernel ? node->kernel->device : node->inputs[0]->device;
    }
    return ebb_insert_conversions(placer, module->main, error);
}

/* A node with fresh weights gets no binding, and so is bound for each call. */
static ebb_status bind(ebb_eager *eager, ebb_recipe *recipe, ebb_error *error) {
    ebb_module *module = &recipe->module;
    if (!(recipe->pools =
              ebb_region_allocate(&module->region, module->node_count, sizeof(void *), error))) {
        return EBB_ERROR_MEMORY;
    }
    uint32_t index = 0;
    for (ebb_node *node = module->main->first; node; node = node->next) {
        node->index = index++;
        if (!(recipe->pools[node->index] =
                  ebb_session_pool(eager, node->outputs[0]->device, error))) {
            return EBB_ERROR_MEMORY;
        }
        if (node->input_count > WEIGHTS && node->inputs[WEIGHTS] &&
            node->inputs[WEIGHTS]->constant) {
            continue;
        }
        ebb_binding *binding = ebb_region_allocate(
            &module->region, 1, sizeof *binding + node->input_count * sizeof(void *), error);
        if (!binding) {
            return EBB_ERROR_MEMORY;
        }
        binding->constants = (void **)(binding + 1);
        EBB_TRY(ebb_binding_create(binding, &eager->context, node, error));
        node->binding = binding;
    }
    return EBB_OK;
}

static ebb_status build(ebb_eager *eager, const ebb_order *order, const ebb_plugin_list *loaded,
                        ebb_recipe *recipe, ebb_error *error) {
    ebb_plugin_list backends;
    eager->config.order_backends(eager->config.owner, loaded, &backends);
    const ebb_placer placer = {backends.at, backends.count,
                               ebb_plugin_list_find(&backends, EBB_REFERENCE_BACKEND),
                               &eager->context};
    const ebb_schema *schema = NULL;
    EBB_TRY(find_schema(&backends, order->op, &schema, error));
    EBB_TRY(add_inputs(recipe, order, error));
    EBB_TRY(add_node(recipe, order, schema, error));
    EBB_TRY(place(&placer, recipe->node, order, error));
    EBB_TRY(connect(&placer, recipe, error));
    ebb_session_hold_plugins(eager, recipe->module.main);
    EBB_TRY(bind(eager, recipe, error));
    ebb_module_end_load(&recipe->module);
    return (recipe->holder = ebb_session_holder(eager, order->op, error)) ? EBB_OK : error->status;
}

static void destroy(ebb_cache_entry *entry) {
    ebb_recipe *recipe = (ebb_recipe *)entry;
    const ebb_graph *graph = recipe->module.main;
    for (const ebb_node *node = graph ? graph->first : NULL; node; node = node->next) {
        if (node->binding) {
            ebb_binding_destroy(node->binding, node);
        }
    }
    ebb_module_destroy(&recipe->module);
    ebb_free(recipe);
}

EBB_OWN_FRAME static ebb_status create(ebb_eager *eager, const ebb_order *order,
                                       const key_writer *key, ebb_recipe **out_recipe,
                                       ebb_error *error) {
    const ebb_tag tag = ebb_tag_for(eager->context.tag, EBB_PURPOSE_CACHE);
    ebb_recipe *recipe = ebb_allocate_zeroed(tag, 1, sizeof *recipe + key->size, error);
    if (!recipe) {
        return EBB_ERROR_MEMORY;
    }
    ebb_module_init(&recipe->module, tag);
    recipe->module.region.tag = tag;
    recipe->module.precision = eager->config.precision;
    recipe->module.is_one_call = true;
    ebb_registry *registry = &eager->config.engine->registry;
    ebb_hold hold;
    ebb_registry_hold(registry, &hold, "eager mode", NULL);
    const ebb_status status = build(eager, order, &hold.plugins, recipe, error);
    if (status == EBB_OK) {
        const uint64_t bytes =
            ebb_block_charge(sizeof *recipe + key->size) + recipe->module.region.total_bytes;
        recipe->entry = (ebb_cache_entry){.key = memcpy(recipe + 1, key->bytes, key->size),
                                          .key_bytes = key->size,
                                          .bytes = bytes,
                                          .ledger_bytes = bytes,
                                          .owner = eager,
                                          .destroy = destroy};
        ebb_cache_add(&eager->context.scheduler->plans, &recipe->entry);
        *out_recipe = recipe;
    } else {
        destroy(&recipe->entry);
    }
    ebb_registry_let_go(registry, &hold);
    return status;
}

ebb_status ebb_recipe_acquire(ebb_eager *eager, const ebb_order *order, ebb_region *scratch,
                              ebb_recipe **out_recipe, ebb_error *error) {
    char room[512];
    key_writer key = {room, sizeof room, 0};
    put_order(&key, eager, order);
    if (key.size > key.capacity) {
        key = (key_writer){ebb_region_allocate(scratch, key.size, 1, error), key.size, 0};
        if (!key.bytes) {
            return EBB_ERROR_MEMORY;
        }
        put_order(&key, eager, order);
    }
    *out_recipe =
        (ebb_recipe *)ebb_cache_find(&eager->context.scheduler->plans, key.bytes, key.size);
    return *out_recipe ? EBB_OK : create(eager, order, &key, out_recipe, error);
}

void ebb_recipe_release(ebb_eager *eager, ebb_recipe *recipe) {
    if (recipe) {
        ebb_cache_release(&eager->context.scheduler->plans, &recipe->entry);
    }
}
