/* ebb inspect */
#include <string.h>

#include "tools/ebb/command.h"
#include "tools/ebb/describe.h"
#include "tools/ebb/settings.h"

enum { LONGEST_VALUE = 60 };
enum { NODES };

static const flag flags[] = {
    [NODES] = {"--nodes", .help = "list every node, as it runs after the passes"},
};

static const flag_group detail_flags = {"Detail", flags, COUNT_OF(flags)};

static json_t *describe_ports(const ebb_model *model,
                              const ebb_port_info *(*port_at)(const ebb_model *, size_t)) {
    json_t *ports = json_array();
    const ebb_port_info *port = NULL;
    for (size_t i = 0; (port = port_at(model, i)); i++) {
        json_t *names = port->rank < 0 ? json_null() : json_array();
        for (int32_t axis = 0; axis < port->rank; axis++) {
            names = with_item(names, text_value(port->dim_names[axis]));
        }
        json_t *tensor = describe_tensor(port->name, port->dtype, port->dims, port->rank);
        ports = with_item(ports, with_member(tensor, "dim_names", names));
    }
    return ports;
}

static json_t *describe_metadata(const ebb_model *model) {
    json_t *metadata = json_object();
    const ebb_metadata_entry *entry = NULL;
    for (size_t i = 0; (entry = ebb_model_metadata_at(model, i)); i++) {
        metadata = with_member(metadata, entry->key, text_value(entry->value));
    }
    return metadata;
}

static ebb_status execute(job *work, ebb_error *error) {
    TRY(job_load_model(work, error));
    json_t *inputs = describe_ports(work->model, ebb_model_input_at);
    json_t *outputs = describe_ports(work->model, ebb_model_output_at);
    json_t *nodes = describe_nodes(work->model);
    json_t *ops = sorted_by(describe_ops(nodes), "count");
    return report_add(work->report,
                      json_pack("{so so so so so}", "inputs", inputs, "outputs", outputs,
                                "metadata", describe_metadata(work->model), "ops", ops, "nodes",
                                nodes),
                      error);
}

static void print_ports(const char *title, const json_t *ports) {
    const int width = column_width(ports, "name");
    print_line("%s", title);
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        print_line("  %-*s  %s", width, text_at(port, "name"), tensor_phrase(port).text);
    }
}

/* Shows the start of each value's first line: some hold a whole vocabulary. */
static void print_metadata(json_t *metadata) {
    const char *key = NULL;
    json_t *value = NULL;
    print_line("metadata");
    json_object_foreach(metadata, key, value) {
        const char *text = json_string_value(value);
        size_t shown = strcspn(text, "\r\n");
        shown = shown < LONGEST_VALUE ? shown : LONGEST_VALUE;
        while ((text[shown] & 0xC0) == 0x80) { /* within a UTF-8 character */
            shown--;
        }
        if (text[shown]) {
            print_line("  %s: %.*s... (%zu bytes)", key, (int)shown, text, strlen(text));
        } else {
            print_line("  %s: %s", key, text);
        }
    }
}

static void print_ops(const json_t *ops) {
    print_line("ops");
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        print_line("  %5.0f  %-8s  %s", number_at(op, "count"), backend_text(op),
                   text_at(op, "op"));
    }
}

static void print_nodes(const json_t *nodes) {
    const int width = column_width(nodes, "op");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        print_line("  %5zu  %-8s  %*s%-*s  %s", i, backend_text(node),
                   2 * (int)number_at(node, "depth"), "", width, text_at(node, "op"),
                   text_at(node, "name"));
    }
}

static void print(const job *work) {
    const json_t *report = work->report;
    print_ports("inputs", json_object_get(report, "inputs"));
    print_ports("outputs", json_object_get(report, "outputs"));
    print_metadata(json_object_get(report, "metadata"));
    print_ops(json_object_get(report, "ops"));
    print_placement(report);
    if (flag_given(work->line, &flags[NODES])) {
        print_nodes(json_object_get(report, "nodes"));
    }
}

const command inspect_command = {
    .name = "inspect",
    .operand = "MODEL",
    .summary = "Show a model's inputs, outputs and metadata, and where its ops run",
    .groups = {&detail_flags, &settings_flags},
    .execute = execute,
    .print = print,
};
