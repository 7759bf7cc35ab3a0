/* Loads onednn, runs a model and unloads both, again and again. Prints what the kernel says of the
 * process at each moment, as lines of JSON.
 *
 *   cycles MODEL COUNT one-runtime|new-runtimes */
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

static void report(const char *moment) {
    printf("{\"moment\": \"%s\", \"threads\": %ld, \"resident_kib\": %ld, \"mappings\": %ld, "
           "\"plugin_mappings\": %ld}\n",
           moment, status_figure("Threads:"), status_figure("VmRSS:"), count_mappings(""),
           count_mappings("/ebb_onednn.so"));
}

int main(int argc, char **argv) {
    require(argc == 4, "usage: cycles MODEL COUNT one-runtime|new-runtimes");
    long count = strtol(argv[2], NULL, 10);
    bool keep_runtime = strcmp(argv[3], "one-runtime") == 0;

    report("start");
    ebb_runtime *runtime = NULL;
    for (long cycle = 0; cycle < count; cycle++) {
        runtime = runtime ? runtime : start_runtime("3");
        ebb_model *model = load_and_run(runtime, "onednn", argv[1], 64);
        report("loaded");
        unload(runtime, "onednn", model);
        if (!keep_runtime) {
            shut_down(runtime);
            runtime = NULL;
        }
        report("unloaded");
    }
    shut_down(runtime);
    report("end");
    return 0;
}
