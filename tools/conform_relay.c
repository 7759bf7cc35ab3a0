/* `ebb conform --plugin` puts code of its own between the core and the plugin under test, but the
 * core takes a plugin only from a file. This is that file: a blank descriptor, which the command
 * fills in before a runtime loads it. */
#include <ebb/plugin.h>

const ebb_plugin_descriptor *ebb_plugin_entry(void) {
    static ebb_plugin_descriptor descriptor;
    return &descriptor;
}
