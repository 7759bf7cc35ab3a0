/* A plugin from a future in which the ABI was broken. */
#include <ebb/plugin.h>

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static const ebb_plugin_descriptor descriptor = {.struct_size = sizeof descriptor,
                                                     .abi = EBB_PLUGIN_ABI + 1};
    return &descriptor;
}
