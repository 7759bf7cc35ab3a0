/* Loads a backend, runs a model and unloads both, again and again. Prints what the kernel says of
 * the process at each moment, as lines of JSON.
 *
 *   cycles MODEL BACKEND COUNT one-runtime|new-runtimes */
#include "tests/lifetime/process.h"

static long count_mappings(const char *containing) {
    FILE *maps = open_or_fail("/proc/self/maps");
    long count = 0;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, maps);) {
        count += strstr(line, containing) != NULL;
    }
    fclose(maps);
    return count;
}

static void report(const char *moment, const char *plugin_file) {
    printf("{\"moment\": \"%s\", \"threads\": %ld, \"resident_kib\": %ld, \"mappings\": %ld, "
           "\"plugin_mappings\": %ld}\n",
           moment, status_figure("Threads:"), status_figure("VmRSS:"), count_mappings(""),
           count_mappings(plugin_file));
}

int main(int argc, char **argv) {
    require(argc == 5, "usage: cycles MODEL BACKEND COUNT one-runtime|new-runtimes");
    const char *backend = argv[2];
    long count = strtol(argv[3], NULL, 10);
    bool keep_runtime = strcmp(argv[4], "one-runtime") == 0;
    char plugin_file[LINE_BYTES];
    snprintf(plugin_file, sizeof plugin_file, "/ebb_%s.so", backend);

    report("start", plugin_file);
    ebb_runtime *runtime = NULL;
    for (long cycle = 0; cycle < count; cycle++) {
        runtime = runtime ? runtime : start_runtime("3");
        ebb_model *model = load_and_run(runtime, backend, argv[1], 64);
        report("loaded", plugin_file);
        unload(runtime, backend, model);
        if (!keep_runtime) {
            shut_down(runtime);
            runtime = NULL;
        }
        report("unloaded", plugin_file);
    }
    shut_down(runtime);
    report("end", plugin_file);
    return 0;
}
