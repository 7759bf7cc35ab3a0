/* Growth is memory that a trim does not give back. Trimming before each reading empties the arenas
 * and the bounded caches, so that their filling up cannot pass for a leak. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/ebb/doctor/examinations.h"
#include "tools/ebb/process.h"

enum { PERIODS = 4, SETTLING_REPEATS = 4, LEAST_REPEATS = 8, LEAST_PART = 8 };

static int64_t read_ledger(const patient *self) {
    return (int64_t)patient_ledger_bytes(self);
}

static int64_t read_outside(const patient *self) {
    const int64_t resident = RESIDENT_MEMORY_TELLS ? (int64_t)anonymous_bytes() : 0;
    return resident ? resident - read_ledger(self) : 0;
}

static int64_t read_mappings(const patient *self) {
    (void)self;
    return RESIDENT_MEMORY_TELLS ? (int64_t)mapping_count() : 0;
}

typedef struct gauge {
    const char *name;
    const char *figure_name;
    int64_t (*read)(const patient *self);
    int64_t steady; /* too much, after the first period, if each later one has 1/LEAST_PART of it */
    int64_t kept;   /* too much, even if it levels off */
    int64_t resolution; /* less than this may be noise */
    int64_t
        per_thread; /* added to both thresholds, for the heap and stack that each comes to use */
} gauge;

enum { LEDGER, OUTSIDE, MAPPINGS, GAUGE_COUNT };

static const gauge gauges[GAUGE_COUNT] = {
    [LEDGER] = {"the ledger", "ledger_growth_bytes", read_ledger, 1, 16L * MEBIBYTE, 1, 0},
    [OUTSIDE] = {"resident memory outside the ledger", "outside_growth_bytes", read_outside,
                 2L * MEBIBYTE, 8L * MEBIBYTE, MEBIBYTE / 4, MEBIBYTE / 8},
    [MAPPINGS] = {"the number of mappings", "mapping_growth", read_mappings, 32, 256, 4, 2},
};

typedef struct history {
    int64_t readings[GAUGE_COUNT][PERIODS + 1]; /* after the warm-up, and after each period */
    json_t *growth_by_backend;
} history;

static int64_t growth_of(const history *seen, size_t which) {
    return seen->readings[which][PERIODS] - seen->readings[which][0];
}

static bool grows(const history *seen, size_t which, bool confirming) {
    /* A cure has to bring it well under the thresholds, not just across them. */
    const int64_t margin = confirming ? 2 : 1;
    const int64_t *readings = seen->readings[which];
    const int64_t late = readings[PERIODS] - readings[1];
    const int64_t allowance = gauges[which].per_thread * (int64_t)thread_count();
    bool steady = (late - allowance) * margin >= gauges[which].steady;
    /* What libraries set up once for each thread or kind of kernel comes in fits, and dies down. */
    for (size_t period = 1; period < PERIODS; period++) {
        steady = steady && (readings[period + 1] - readings[period]) * LEAST_PART >= late;
    }
    return steady || (growth_of(seen, which) - allowance) * margin >= gauges[which].kept;
}

typedef struct tally {
    json_t **sums;
    double sign;
} tally;

static void add_backend(void *user, const ebb_account_info *account) {
    const tally *self = user;
    if (strcmp(account->kind, "backend") == 0) {
        const double sum = number_at(*self->sums, account->name) +
                           self->sign * (double)account->usage->current_bytes;
        *self->sums = with_member(*self->sums, account->name, json_real(sum));
    }
}

static void take_readings(patient *self, history *seen, size_t period) {
    job *work = &self->work;
    tensors_release(work->inputs, work->input_count);
    tensors_release(work->outputs, work->output_count);
    ebb_runtime_trim(work->runtime, EBB_TRIM_CACHES);
    for (size_t which = 0; which < GAUGE_COUNT; which++) {
        seen->readings[which][period] = gauges[which].read(self);
    }
    if (period == 0 || period == PERIODS) {
        tally backends = {&seen->growth_by_backend, period == 0 ? -1 : 1};
        ebb_runtime_visit_memory(work->runtime, add_backend, &backends);
    }
}

static ebb_status serve(patient *self, uint64_t request, ebb_error *error) {
    TRY(patient_draw(self, request, FILL_QUICKLY, error));
    return patient_run(self, NULL, error);
}

static ebb_status run_periods(patient *self, history *seen, ebb_error *error) {
    self->outcome->due = self->study->runs;
    TRY(serve(self, LARGEST_REQUEST, error));
    TRY(serve(self, SMALLEST_REQUEST, error));
    uint64_t request = 0;
    for (size_t period = 0; period <= PERIODS; period++) {
        for (; request < self->study->runs * period / PERIODS; request++) {
            TRY(serve(self, request, error));
            self->outcome->done++;
        }
        /* A folder's latest file is still held, so it has to be the same one at each reading. */
        TRY(patient_draw(self, SMALLEST_REQUEST, FILL_NOTHING, error));
        take_readings(self, seen, period);
    }
    return EBB_OK;
}

typedef struct shares {
    const patient *self;
    const gauge *gauge;
    int64_t latest;
    int64_t *by_node;
} shares;

static void charge_step(void *user, size_t node) {
    shares *split = user;
    const int64_t reading = split->gauge->read(split->self);
    split->by_node[node] += reading - split->latest;
    split->latest = reading;
}

/* Repeats one request into the same outputs, so that a healthy step changes no gauge. */
static ebb_status repeat(patient *self, uint64_t repeats, shares *split, ebb_error *error) {
    for (uint64_t i = 0; i < repeats; i++) {
        split->latest = split->gauge->read(self);
        TRY(patient_run(self, &(observer){split, charge_step, NULL}, error));
        self->outcome->done++;
    }
    return EBB_OK;
}

static ebb_status split_by_node(patient *self, shares *split, uint64_t repeats, int64_t *out_growth,
                                ebb_error *error) {
    self->outcome->due += SETTLING_REPEATS + repeats;
    TRY(serve(self, 0, error));
    TRY(repeat(self, SETTLING_REPEATS, split, error));
    memset(split->by_node, 0, patient_node_count(self) * sizeof *split->by_node);
    const int64_t before = split->gauge->read(self);
    TRY(repeat(self, repeats, split, error));
    *out_growth = split->gauge->read(self) - before;
    return EBB_OK;
}

/* What the nodes that have the same op and backend as `example` add together. */
static int64_t growth_of_kernel(const patient *self, const int64_t *by_node, size_t example) {
    const suspect wanted = suspect_at(self, example);
    const size_t count = patient_node_count(self);
    int64_t sum = 0;
    for (size_t node = 0; node < count; node++) {
        const suspect other = suspect_at(self, node);
        const bool alike = strcmp(other.op.text, wanted.op.text) == 0 &&
                           strcmp(other.backend.text, wanted.backend.text) == 0;
        sum += alike ? by_node[node] : 0;
    }
    return sum;
}

static void blame_node(patient *self, const int64_t *by_node, int64_t whole) {
    const size_t count = patient_node_count(self);
    size_t worst = EBB_NO_NODE;
    int64_t most = 0;
    for (size_t node = 0; node < count; node++) {
        /* Far more than the whole is memory that a later step or the run's end gives back. */
        if (by_node[node] > most && by_node[node] <= 2 * whole) {
            most = by_node[node];
            worst = node;
        }
    }
    if (worst != EBB_NO_NODE && growth_of_kernel(self, by_node, worst) * LEAST_PART >= whole) {
        symptom *found = &self->outcome->symptom;
        found->suspect = suspect_at(self, worst);
        found->figures[GAUGE_COUNT + 1] = (figure){"node_share", (double)most / (double)whole};
    }
}

/* Growth that needs new shapes does not show in repeats, and so gets no node. */
static ebb_status find_node(patient *self, const gauge *rising, int64_t growth, ebb_error *error) {
    const uint64_t runs = self->study->runs;
    const uint64_t repeats = runs / PERIODS > LEAST_REPEATS ? runs / PERIODS : LEAST_REPEATS;
    const size_t count = patient_node_count(self);
    shares split = {self, rising, 0, calloc(count + 1, sizeof *split.by_node)};
    if (!split.by_node) {
        return OUT_OF_MEMORY(error);
    }
    int64_t again = 0;
    const ebb_status status = split_by_node(self, &split, repeats, &again, error);
    const bool recurs = again >= rising->resolution &&
                        (double)again / (double)repeats >= (double)growth / (double)runs / 10;
    if (recurs) {
        blame_node(self, split.by_node, again);
    }
    free(split.by_node);
    return status;
}

/* The ledger's accounts are exact, so they overrule what the steps suggest. */
static void blame_account(json_t *growth_by_backend, suspect *found) {
    const char *culprit = NULL;
    const char *name = NULL;
    json_t *growth = NULL;
    double most = 0;
    json_object_foreach(growth_by_backend, name, growth) {
        if (json_number_value(growth) > most) {
            most = json_number_value(growth);
            culprit = name;
        }
    }
    if (culprit && strcmp(culprit, found->backend.text) != 0) {
        *found = (suspect){0};
        phrase_add(&found->backend, "%s", culprit);
    }
}

static ebb_status judge(patient *self, const history *seen, ebb_error *error) {
    size_t which = 0;
    while (which < GAUGE_COUNT && !grows(seen, which, self->confirming)) {
        which++;
    }
    symptom *found = &self->outcome->symptom;
    found->figures[0] = (figure){"runs", (double)self->study->runs};
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        found->figures[1 + i] = (figure){gauges[i].figure_name, (double)growth_of(seen, i)};
    }
    if (which == GAUGE_COUNT) {
        phrase_add(&found->what, "none in %" PRIu64 " runs", self->study->runs);
        return EBB_OK;
    }
    const int64_t growth = growth_of(seen, which);
    found->kind = GROWTH;
    phrase_add(&found->what, "%s grows by ", gauges[which].name);
    if (which == MAPPINGS) {
        phrase_add(&found->what, "%" PRId64, growth);
    } else {
        phrase_add(&found->what, "%s", bytes_phrase(growth > 0 ? (uint64_t)growth : 0).text);
    }
    phrase_add(&found->what, " in %" PRIu64 " runs", self->study->runs);
    TRY(self->confirming ? EBB_OK : find_node(self, &gauges[which], growth, error));
    if (which == LEDGER) {
        blame_account(seen->growth_by_backend, &found->suspect);
    }
    return EBB_OK;
}

/* What is lost once is growth in a service that loads models again and again. */
static ebb_status examine_remains(patient *self, ebb_error *error) {
    TRY(patient_discharge(self, error));
    if (self->work.bytes_at_exit > 0) {
        symptom *found = &self->outcome->symptom;
        *found =
            (symptom){GROWTH, .figures = {{"bytes_at_exit", (double)self->work.bytes_at_exit}}};
        phrase_add(&found->what, "%" PRIu64 " bytes are left in the ledger at exit",
                   self->work.bytes_at_exit);
    }
    return EBB_OK;
}

ebb_status examine_growth(patient *self, ebb_error *error) {
    TRY(patient_admit(self, error));
    history seen = {.growth_by_backend = json_object()};
    ebb_status status = run_periods(self, &seen, error);
    if (status == EBB_OK) {
        status = seen.growth_by_backend ? judge(self, &seen, error) : OUT_OF_MEMORY(error);
    }
    json_decref(seen.growth_by_backend);
    TRY(status);
    return self->outcome->symptom.kind == HEALTHY ? examine_remains(self, error) : EBB_OK;
}
