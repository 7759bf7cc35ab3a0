/* Prints what the importer, the core and the backends know of ops, for
 * tools/python/operators.py. The public API has no need of this, so it looks behind the handles.
 *
 *   list_ops OP...   prints   import OP FIRST_OPSET | schema DOMAIN.OP | kernel DOMAIN.OP BACKEND
 */
#include <stdio.h>

#include "api/runtime.h"
#include "core/graph/ops/families.h"
#include "formats/onnx/opsets.h"

static void print_import(const char *op) {
    for (int opset = 1; opset <= EBB_ONNX_NEWEST_OPSET; opset++) {
        if (ebb_onnx_find_version(op, opset)) {
            printf("import %s %d\n", op, opset);
            return;
        }
    }
}

static void print_schemas(void) {
    for (const ebb_schema *const *family = ebb_schema_families; *family; family++) {
        for (const ebb_schema *schema = *family; schema->name; schema++) {
            printf("schema %s.%s\n", ebb_schema_domain(schema), schema->name);
        }
    }
}

static void print_kernels(const ebb_plugin *plugin) {
    for (const ebb_registered_kernel *kernel = plugin->kernels; kernel; kernel = kernel->next) {
        printf("kernel %s.%s %s\n", kernel->definition.domain, kernel->definition.op,
               plugin->descriptor.name);
    }
}

int main(int count, char **words) {
    ebb_runtime *runtime = NULL;
    ebb_error error;
    if (ebb_runtime_create(NULL, &runtime, &error) != EBB_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    if (ebb_runtime_load_backend(runtime, "cuda", &error) != EBB_OK) {
        fprintf(stderr, "without cuda: %s\n", error.message);
    }
    for (int i = 1; i < count; i++) {
        print_import(words[i]);
    }
    print_schemas();
    const ebb_plugin_list *plugins = &runtime->engine.registry.plugins;
    for (size_t i = 0; i < plugins->count; i++) {
        print_kernels(plugins->at[i]);
    }
    return ebb_runtime_release(runtime) != 0;
}
