/* ebb passes */
#include "tools/ebb/command.h"

static ebb_status execute(job *work, ebb_error *error) {
    json_t *passes = json_array();
    const ebb_pass_info *pass = NULL;
    for (size_t i = 0; (pass = ebb_pass_at(i)); i++) {
        passes = with_item(
            passes, json_pack("{ss ss}", "name", pass->name, "description", pass->description));
    }
    return report_add(work->report, json_pack("{so}", "passes", passes), error);
}

static void print(const job *work) {
    const json_t *passes = json_object_get(work->report, "passes");
    const int width = column_width(passes, "name");
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i);
        print_line("%-*s  %s", width, text_at(pass, "name"), text_at(pass, "description"));
    }
}

const command passes_command = {
    .name = "passes",
    .summary = "List the passes that --disable-pass can name, in the order they run",
    .execute = execute,
    .print = print,
};
