#include "eager/holders.h"

#include <inttypes.h>

#include "eager/tape.h"

#define MOST_NAMED 6
#define EXPLANATION "; the largest holder is "

/* Copies share a buffer, so those that have been counted are marked, by joining this list. */
typedef struct census {
    ebb_buffer end;
    ebb_buffer *counted;
} census;

static void count(census *self, const ebb_storage *storage, ebb_holder_info *tally) {
    ebb_buffer *buffer = storage->buffer;
    if (!buffer->next) {
        buffer->next = self->counted;
        self->counted = buffer;
        tally->tensor_count++;
        tally->bytes += ebb_buffer_charge(buffer->device, buffer->bytes);
    }
}

/* A parameter would be there without the tape. Any other tensor goes to the first that saved it. */
static void count_record(census *self, const ebb_record *record) {
    ebb_holder_info *tally = &record->holder->tallies[true];
    tally->bytes += ebb_session_block_charge(record);
    for (uint32_t i = 0; !record->is_spent && i < record->saved_count; i++) {
        const ebb_variable *saved = record->saved[i].variable;
        if (saved) {
            tally->bytes += ebb_session_block_charge(saved);
            if (!ebb_storage_is_parameter(saved->storage)) {
                count(self, saved->storage, tally);
            }
        }
    }
}

static void take_census(ebb_eager *eager) {
    for (ebb_holder *holder = eager->holders; holder; holder = holder->next) {
        holder->tallies[false] = (ebb_holder_info){.name = holder->name, .saved = false};
        holder->tallies[true] = (ebb_holder_info){.name = holder->name, .saved = true};
    }
    census self = {.counted = &self.end};
    for (const ebb_link *at = eager->records.next; at != &eager->records; at = at->next) {
        count_record(&self, (const ebb_record *)at);
    }
    for (const ebb_link *at = eager->storages.next; at != &eager->storages; at = at->next) {
        const ebb_storage *storage = (const ebb_storage *)at;
        count(&self, storage, &storage->maker->tallies[false]);
    }
    while (self.counted != &self.end) {
        ebb_buffer *buffer = self.counted;
        self.counted = buffer->next;
        buffer->next = NULL;
    }
}

static ebb_holder_info *largest(const ebb_eager *eager) {
    ebb_holder_info *best = NULL;
    for (ebb_holder *holder = eager->holders; holder; holder = holder->next) {
        for (size_t i = 0; i < EBB_COUNT_OF(holder->tallies); i++) {
            best = holder->tallies[i].bytes > (best ? best->bytes : 0) ? &holder->tallies[i] : best;
        }
    }
    return best;
}

void ebb_holders_visit(ebb_eager *eager, ebb_holder_visitor visit, void *user) {
    pthread_mutex_lock(&eager->lock);
    take_census(eager);
    for (ebb_holder_info *next; (next = largest(eager)); next->bytes = 0) {
        visit(user, next);
    }
    pthread_mutex_unlock(&eager->lock);
}

typedef struct explanation {
    ebb_error *error;
    size_t count;
    bool largest_is_saved;
    uint64_t bytes[2]; /* by `saved` */
} explanation;

static void add_holder(void *user, const ebb_holder_info *holder) {
    explanation *self = user;
    self->bytes[holder->saved] += holder->bytes;
    const ebb_text bytes = ebb_bytes_text(holder->bytes);
    if (self->count == 0) {
        self->largest_is_saved = holder->saved;
        ebb_error_append(self->error, EXPLANATION "%.60s, with %s in %" PRIu64 " tensors %s",
                         holder->name, bytes.text, holder->tensor_count,
                         holder->saved ? "saved for backward" : "that the program keeps");
    } else if (self->count < MOST_NAMED) {
        ebb_error_append(self->error, "%s %.60s (%s %s)", self->count == 1 ? ", then" : ",",
                         holder->name, bytes.text, holder->saved ? "saved" : "kept");
    }
    self->count++;
}

/* A custom function passes on the errors of the calls that it makes, which say all this already. */
ebb_status ebb_holders_explain(ebb_eager *eager, ebb_status status, ebb_error *error) {
    if (status == EBB_ERROR_MEMORY && error->limit_bytes && !strstr(error->message, EXPLANATION)) {
        explanation self = {.error = error};
        ebb_holders_visit(eager, add_holder, &self);
        if (self.largest_is_saved || self.bytes[true] > self.bytes[false]) {
            ebb_error_append(error, ". A result keeps what was saved on the way to it: if backward "
                                    "will not follow, compute it under no_grad, or detach it");
        }
    }
    return status;
}
