#include "tools/ebb/pages.h"

#include "tools/ebb/chart.h"
#include "tools/ebb/describe.h"
#include "tools/ebb/forecast.h"

enum { STEPS_SHOWN = 10, TENSORS_SHOWN = 50 };
/* What changes from step to step gets a chart to itself if the peak is this many times as much. */
enum { CLOSE_UP_FACTOR = 3 };

static void begin_section(FILE *page, const char *title) {
    fputs("\n<section>", page);
    html_element(page, "h2", "%s", title);
}

static void end_section(FILE *page) {
    fputs("</section>\n", page);
}

static chart_point point_from_purposes(const json_t *holder) {
    chart_point point = {0};
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        point.purpose_bytes[purpose] =
            number_at(json_object_get(holder, "purpose_bytes"), ebb_purpose_name(purpose));
    }
    return point;
}

static chart_point moving_point(const void *plan, size_t index) {
    const json_t *step = json_array_get(json_object_get(plan, "steps"), index);
    return (chart_point){
        .position = (double)index + 1,
        .purpose_bytes = {[EBB_PURPOSE_ACTIVATIONS] = number_at(step, "activation_bytes"),
                          [EBB_PURPOSE_WORKSPACE] = number_at(step, "workspace_bytes")},
        .label = node_phrase(step),
    };
}

static chart_point planned_point(const void *plan, size_t index) {
    chart_point point = moving_point(plan, index);
    const chart_point peak = point_from_purposes(plan);
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        if (purpose != EBB_PURPOSE_ACTIVATIONS && purpose != EBB_PURPOSE_WORKSPACE) {
            point.purpose_bytes[purpose] = peak.purpose_bytes[purpose];
        }
    }
    return point;
}

static chart_point sampled_point(const void *samples, size_t index) {
    const json_t *taken = json_array_get(samples, index);
    const json_t *highest = json_object_get(taken, "highest");
    const char *counted = json_object_get(taken, "run") ? "run" : "step";
    chart_point point = point_from_purposes(highest);
    point.position = number_at(taken, json_object_get(taken, "run") ? "seconds" : "step");
    point.resident_bytes = number_at(highest, "rss_bytes");
    phrase_add(&point.label, "up to %s %.0f, with %.0f mappings", counted,
               number_at(taken, counted), number_at(taken, "mappings"));
    return point;
}

static void draw_samples(FILE *page, const json_t *report, bool over_time) {
    const json_t *samples = json_object_get(report, "samples");
    begin_section(page, over_time ? "Memory over time" : "Memory over the nodes, as measured");
    html_element(page, "p",
                 "The ledger, %s. Resident memory also has the code, the inputs and "
                 "what libraries take.",
                 over_time ? "at its highest in each interval"
                           : "after each step; an arena is taken whole");
    chart_draw(page, &(chart){samples, json_array_size(samples), sampled_point,
                              over_time ? "seconds" : "steps", !over_time,
                              number_at(report, "limit_bytes")});
    end_section(page);
}

static void draw_steps(FILE *page, const json_t *plan, double limit_bytes) {
    begin_section(page, "Memory over the nodes, as planned");
    const json_t *inputs = json_object_get(plan, "inputs");
    phrase given = {0};
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        phrase_add(&given, "%s %s: %s", i ? "," : " for", text_at(input, "name"),
                   tensor_phrase(input).text);
    }
    html_element(page, "p", "What each step needs%s. The circle marks the peak.", given.text);
    if (json_is_false(json_object_get(plan, "exact"))) {
        html_element(page, "p class=alarm",
                     "The plan ends at %s, where shapes begin to depend on data.",
                     node_phrase(json_object_get(plan, "unknown_from_node")).text);
    }
    const size_t count = json_array_size(json_object_get(plan, "steps"));
    chart_draw(page, &(chart){plan, count, planned_point, "steps", true, limit_bytes});
    const double moving = number_at(plan, "activation_bytes") + number_at(plan, "workspace_bytes");
    if (count > 0 && moving < number_at(plan, "run_peak_bytes") / CLOSE_UP_FACTOR) {
        html_element(page, "p", "Activations and workspace alone:");
        chart_draw(page, &(chart){plan, count, moving_point, "steps", true, 0});
    }
    end_section(page);
}

static void draw_size_cells(FILE *page, const json_t *row, const char *key, const char *purpose,
                            double whole) {
    html_element(page, "td class=number", "%s", bytes_at(row, key).text);
    html_bar_cell(page, purpose, number_at(row, key), whole);
}

static void draw_purposes(FILE *page, const json_t *plan) {
    begin_section(page, "The run's peak, by purpose");
    html_table_begin(page, (const char *[]){"purpose", ">size", "?", NULL});
    for (ebb_purpose purpose = 0; ebb_purpose_name(purpose); purpose++) {
        const char *name = ebb_purpose_name(purpose);
        fputs("\n<tr>", page);
        html_element(page, "td class=word style=width:1%", "%s", name);
        draw_size_cells(page, json_object_get(plan, "purpose_bytes"), name, name,
                        number_at(plan, "run_peak_bytes"));
    }
    html_table_end(page);
    end_section(page);
}

static void draw_tensors(FILE *page, const json_t *plan) {
    const json_t *tensors = json_object_get(plan, "peak_tensors");
    const size_t count = json_array_size(tensors);
    begin_section(page, "Tensors alive at the peak");
    html_element(page, "p", "%zu %s during %s.", count, count == 1 ? "is alive" : "are alive",
                 node_phrase(json_object_get(plan, "peak_node")).text);
    html_table_begin(
        page, (const char *[]){">size", "?", "tensor", "type and shape", "?computed by", NULL});
    for (size_t i = 0; i < count && i < TENSORS_SHOWN; i++) {
        const json_t *tensor = json_array_get(tensors, i);
        fputs("\n<tr>", page);
        draw_size_cells(page, tensor, "bytes", "activations",
                        number_at(json_array_get(tensors, 0), "bytes"));
        html_element(page, "td", "%s", text_at(tensor, "name"));
        html_element(page, "td", "%s", tensor_phrase(tensor).text);
        html_element(page, "td class=extra", "%s",
                     node_phrase(json_object_get(tensor, "node")).text);
    }
    html_table_end(page);
    if (count > TENSORS_SHOWN) {
        html_element(page, "small", "and %zu more, which --json lists", count - TENSORS_SHOWN);
    }
    end_section(page);
}

static void draw_heaviest_steps(FILE *page, const json_t *plan) {
    json_t *heaviest = forecast_heaviest_steps(plan, STEPS_SHOWN);
    begin_section(page, "The nodes that hold the most");
    html_table_begin(
        page, (const char *[]){">tensors", "?", ">workspace", "?", "?backend", "node", NULL});
    for (size_t i = 0; i < json_array_size(heaviest); i++) {
        const json_t *step = json_object_get(json_array_get(heaviest, i), "step");
        const double most = number_at(json_array_get(heaviest, 0), "bytes");
        fputs("\n<tr>", page);
        draw_size_cells(page, step, "activation_bytes", "activations", most);
        draw_size_cells(page, step, "workspace_bytes", "workspace", most);
        html_element(page, "td class=\"word extra\"", "%s", backend_text(step));
        html_element(page, "td", "%s", node_phrase(step).text);
    }
    html_table_end(page);
    end_section(page);
    json_decref(heaviest);
}

/* `plan` may be NULL. */
static void draw_plan(FILE *page, const json_t *plan, const json_t *report) {
    if (!plan) {
        return;
    }
    draw_steps(page, plan, number_at(report, "limit_bytes"));
    if (json_is_object(json_object_get(plan, "peak_node"))) {
        draw_tensors(page, plan);
        draw_heaviest_steps(page, plan);
    }
    draw_purposes(page, plan);
}

static phrase limit_phrase(const json_t *report) {
    return number_at(report, "limit_bytes") > 0 ? bytes_at(report, "limit_bytes")
                                                : (phrase){"none"};
}

static void draw_peak_tiles(FILE *page, const json_t *report) {
    html_tile(page, "Peak in the ledger", bytes_at(report, "peak_bytes").text, "limit: %s",
              limit_phrase(report).text);
    html_tile(page, "Peak resident", bytes_at(report, "rss_peak_bytes").text,
              "of the whole process");
}

void draw_run_page(FILE *page, const json_t *report) {
    phrase time = {0};
    phrase_add(&time, "%.2f ms", number_at(report, "run_ms"));
    fputs("<div class=tiles>", page);
    draw_peak_tiles(page, report);
    html_tile(page, "Run", time.text, "after %.1f ms to load", number_at(report, "load_ms"));
    html_tile(page, "Left at exit", bytes_at(report, "bytes_at_exit").text, "in the ledger");
    fputs("</div>", page);
    draw_samples(page, report, false);
    draw_plan(page, json_object_get(report, "plan"), report);
}

void draw_plan_page(FILE *page, const json_t *report) {
    const bool exact = json_is_true(json_object_get(report, "exact"));
    if (json_is_false(json_object_get(report, "fits"))) {
        html_element(page, "p class=alarm", "This request is over the limit.");
    }
    fputs("<div class=tiles>", page);
    html_tile(page, exact ? "Peak" : "Peak, at least", bytes_at(report, "peak_bytes").text,
              "%s to load, %s to run", bytes_at(report, "load_peak_bytes").text,
              bytes_at(report, "run_peak_bytes").text);
    html_tile(page, "Least limit", bytes_at(report, "least_limit_bytes").text,
              "--memory-limit %.0f", number_at(report, "least_limit_bytes"));
    html_tile(page, "Limit", limit_phrase(report).text, "%s", verdict_text(report));
    const double room =
        number_at(report, "activation_bytes") + number_at(report, "workspace_bytes");
    html_tile(page, "Tensors alive at once", bytes_at(report, "largest_live_bytes").text,
              "at most; %s with workspace and gaps", bytes_phrase((uint64_t)room).text);
    fputs("</div>", page);
    draw_plan(page, report, report);
}

static void draw_failures(FILE *page, const json_t *failures) {
    begin_section(page, "Failures");
    html_table_begin(page, (const char *[]){">runs", "such as", "message", NULL});
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *kind = json_array_get(failures, i);
        fputs("\n<tr>", page);
        html_element(page, "td class=number", "%.0f", number_at(kind, "count"));
        html_element(page, "td style=min-width:11em", "%s", text_at(kind, "inputs"));
        html_element(page, "td", "%s", text_at(kind, "message"));
    }
    html_table_end(page);
    end_section(page);
}

void draw_soak_page(FILE *page, const json_t *report) {
    const bool failed = number_at(report, "failed") > 0;
    if (failed) {
        html_element(page, "p class=alarm", "%.0f of the runs failed.",
                     number_at(report, "failed"));
    }
    if (json_is_true(json_object_get(report, "interrupted"))) {
        html_element(page, "p class=alarm", "The soak was interrupted.");
    }
    phrase runs = {0};
    phrase_add(&runs, "%.0f", number_at(report, "runs"));
    fputs("<div class=tiles>", page);
    html_tile(page, "Runs", runs.text, "%.0f shapes, %.2f ms on average",
              number_at(report, "shapes"), number_at(report, "mean_ms"));
    draw_peak_tiles(page, report);
    html_tile(page, "Resident at the end", bytes_at(report, "rss_end_bytes").text, "%s once loaded",
              bytes_at(report, "rss_loaded_bytes").text);
    fputs("</div>", page);
    draw_samples(page, report, true);
    if (failed) {
        draw_failures(page, json_object_get(report, "failures"));
    }
    if (json_object_get(report, "plan")) {
        html_element(page, "p", "What follows is the plan of the request with the largest shapes.");
    }
    draw_plan(page, json_object_get(report, "plan"), report);
}
