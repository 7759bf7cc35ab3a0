#include "tools/ebb/conform/op_checks.h"

#include <math.h>
#include <string.h>

#include "tools/ebb/cases.h"
#include "tools/ebb/conform/draw.h"
#include "tools/ebb/conform/monitor.h"
#include "tools/ebb/conform/variations.h"
#include "tools/ebb/elements.h"
#include "tools/ebb/ranges.h"

/* One time through a check's cases. */
typedef struct tour {
    session *session;
    specimen_examination *examine;
    ebb_runtime *reference;
    ebb_model *latest; /* with no model, a runtime gives up its threads and streams */
    uint32_t offered, taken;
} tour;

/* Of that op, or of any if it is NULL. */
static bool plugin_has_node(const session *in, const ebb_model *model, const char *op) {
    const ebb_node_info *node = NULL;
    for (size_t i = 0; (node = ebb_model_node_at(model, i)); i++) {
        if (node->backend && strcmp(node->backend, in->inquiry->board->plugin_name.text) == 0 &&
            (!op || strcmp(node->op, op) == 0)) {
            return true;
        }
    }
    return false;
}

/* ---- Recipes ---- */

static double rounding_of(ebb_dtype dtype) {
    return dtype == EBB_BFLOAT16 ? 0x1p-5 : dtype == EBB_FLOAT16 ? 0x1p-8 : 1e-4;
}

/* A sum's error follows its terms, so it is as large in a result that happens to be near zero. */
static tolerance tolerance_for(const tour *self, const recipe *row, ebb_dtype inputs,
                               const ebb_tensor *expected) {
    const elements all = elements_of(expected);
    double largest = 1;
    for (size_t i = 0; i < all.count; i++) {
        const double size = fabs(element_get(all, i));
        largest = isfinite(size) && size > largest ? size : largest;
    }
    const double rounding = fmax(fmax(rounding_of(inputs), rounding_of(all.dtype)),
                                 rounding_of(self->session->precision));
    const tolerance asked = self->session->inquiry->asked;
    return (tolerance){
        .relative = asked.relative == UNSET_TOLERANCE ? rounding : asked.relative,
        .absolute = asked.absolute == UNSET_TOLERANCE ? rounding * largest : asked.absolute,
        .whole_steps = row->traits & ROUNDS ? 1 : 0,
    };
}

static specimen specimen_of(drawing *made, const char *op) {
    return (specimen){.bytes = &made->model,
                      .keeps_its_nodes = strncmp(op, "ebb.", strlen("ebb.")) != 0,
                      .data = {.inputs = made->inputs,
                               .input_count = made->input_count,
                               .output_count = made->output_count}};
}

/* If the model does not load, `ref` decides whose fault that is. */
static bool is_declined(tour *self, const specimen *one) {
    const session *in = self->session;
    ebb_model *model = NULL;
    const bool declined = specimen_load(in, one, 0, false, &model, &(ebb_error){0}) == EBB_OK &&
                          !plugin_has_node(in, model, in->check->name);
    ebb_model_release(self->latest);
    self->latest = model;
    return declined;
}

static ebb_status ask_reference(const tour *self, const drawing *made, ebb_tensor **out_expected,
                                ebb_error *error) {
    ebb_model *model = NULL;
    TRY(ebb_model_load_bytes(self->reference, made->model.bytes, made->model.size, NULL, &model,
                             error));
    const ebb_status status = ebb_model_run(model, NULL, made->inputs, made->input_count,
                                            out_expected, made->output_count, NULL, error);
    ebb_model_release(model);
    return status;
}

static ebb_status examine_drawing(tour *self, const recipe *row, drawing *made, ebb_error *error) {
    check *current = self->session->check;
    current->specimen = made->text;
    current->step = (phrase){0};
    self->offered++;
    self->session->inquiry->board->beats++;
    monitor_set((conditions){0});
    specimen one = specimen_of(made, current->name);
    if (is_declined(self, &one)) {
        return EBB_OK;
    }
    ebb_tensor *expected[MOST_OPERANDS] = {0};
    if (ask_reference(self, made, expected, error) != EBB_OK) {
        if (made->must_be_valid) {
            print_message("warning", "ref refuses %s: %s", made->text.text, error->message);
        }
        return EBB_OK;
    }
    tolerance allowed[MOST_OPERANDS];
    for (size_t i = 0; i < made->output_count; i++) {
        allowed[i] = tolerance_for(self, row, made->dtype, expected[i]);
    }
    one.data.expected = expected;
    one.data.allowed = allowed;
    self->taken++;
    const ebb_status status = self->examine(self->session, &one);
    tensors_release(expected, made->output_count);
    return status;
}

static ebb_status tour_recipes(tour *self, ebb_error *error) {
    check *current = self->session->check;
    const recipe *row = NULL;
    for (size_t index = 0; (row = recipe_at(index)); index++) {
        const size_t count = recipe_is_for(row, current->name) ? drawing_count(row) : 0;
        for (size_t number = 0; number < count; number++) {
            if (self->taken == 0) {
                current->sample_recipe = index;
                current->sample_number = number;
            }
            drawing made;
            ebb_status status = drawing_make(row, current->name, number,
                                             self->session->inquiry->seed, &made, error);
            if (status == EBB_OK && made.model.size) {
                status = examine_drawing(self, row, &made, error);
            }
            drawing_release(&made);
            TRY(status);
        }
    }
    return EBB_OK;
}

static ebb_status start_reference(ebb_runtime **out_runtime, ebb_error *error) {
    static const char *const keys[][2] = {
        {"runtime.backends", "ref"}, {"runtime.threads", "1"}, {"passes.disable", "all"}};
    ebb_settings *settings = NULL;
    ebb_status status = ebb_settings_create(&settings, error);
    for (size_t i = 0; status == EBB_OK && i < COUNT_OF(keys); i++) {
        status = ebb_settings_set(settings, keys[i][0], keys[i][1], error);
    }
    status = status == EBB_OK ? ebb_runtime_create(settings, out_runtime, error) : status;
    ebb_settings_release(settings);
    return status;
}

/* ---- An author's cases ---- */

static ebb_status examine_data_set(void *user, const data_set *set, ebb_error *error) {
    (void)error;
    tour *self = user;
    check *current = self->session->check;
    current->specimen = current->step = (phrase){0};
    phrase_add(&current->specimen, "%s", set->name);
    current->involves_plugin |= plugin_has_node(self->session, set->model, NULL);
    self->offered++;
    self->taken++;
    const specimen one = {.data = *set};
    return self->examine(self->session, &one);
}

static ebb_status tour_case(tour *self, ebb_error *error) {
    const session *in = self->session;
    return case_visit(in->runtime, in->check->name, in->inquiry->asked, examine_data_set, self,
                      error);
}

/* ---- Either ---- */

/* Each tour has the plugin to itself, so that a leak is put down to the right op and rule. */
static ebb_status take_tour(const inquiry *asked, tour *self, rule leaking, ebb_error *error) {
    session in;
    monitor_set((conditions){0});
    TRY(session_open(asked, true, &in, error));
    check *current = in.check;
    self->session = &in;
    self->offered = self->taken = 0;
    const ebb_status status =
        current->kind == CHECK_OP ? tour_recipes(self, error) : tour_case(self, error);
    self->session = NULL;
    current->offered = self->offered;
    current->taken = self->taken;
    TRY(status); /* nothing is closed then: a second fault there would hide the first */
    current->specimen = current->step = current->variation = (phrase){0};
    ebb_model_release(self->latest);
    self->latest = NULL;
    session_end(&in, leaking);
    return current->broken ? ERROR_CHECK : EBB_OK;
}

static ebb_status take_tours(const inquiry *asked, ebb_error *error) {
    tour self = {.examine = specimen_vary};
    TRY(start_reference(&self.reference, error));
    ebb_status status = take_tour(asked, &self, RULE_LEAKS, error);
    if (status == EBB_OK && monitor.has_allocated) {
        self.examine = specimen_starve;
        status = take_tour(asked, &self, RULE_ALLOCATION_FAILURE, error);
    }
    ebb_runtime_release(self.reference);
    return status;
}

void check_models(const inquiry *asked) {
    check *current = board_current(asked->board);
    ebb_error error = {0};
    if (take_tours(asked, &error) != EBB_OK) {
        check_break(current, current->kind == CHECK_CASE ? RULE_CASES : RULE_RESULTS, "%s",
                    error.message);
    }
}

static ebb_status run_data_set(void *all, const data_set *set, ebb_error *error) {
    ((board *)all)->beats++;
    return data_set_check(NULL, set, error);
}

ebb_status check_run_sample(session *in, const check *passed, ebb_error *error) {
    board *all = in->inquiry->board;
    all->beats++;
    if (passed->kind == CHECK_CASE) {
        return case_visit(in->runtime, passed->name, in->inquiry->asked, run_data_set, all, error);
    }
    drawing made;
    ebb_model *model = NULL;
    ebb_status status = drawing_make(recipe_at(passed->sample_recipe), passed->name,
                                     passed->sample_number, in->inquiry->seed, &made, error);
    const specimen one = specimen_of(&made, passed->name);
    status = status == EBB_OK ? specimen_load(in, &one, 0, false, &model, error) : status;
    status = status == EBB_OK ? specimen_run(&one, model, error) : status;
    ebb_model_release(model);
    drawing_release(&made);
    return status;
}
