#include "core/schedule/recordings.h"

ebb_recording *ebb_recording_create(ebb_tag tag, const ebb_device *device, ebb_cache *states,
                                    uint32_t step_count, uint32_t address_count, ebb_error *error) {
    const size_t bytes = sizeof(ebb_recording) + step_count * sizeof(ebb_recorded_step) +
                         address_count * sizeof(void *);
    ebb_recording *recording = ebb_allocate_zeroed(tag, 1, bytes, error);
    if (recording) {
        *recording = (ebb_recording){device, states,     bytes,
                                     bytes,  step_count, (void **)(recording->steps + step_count)};
    }
    return recording;
}

uint64_t ebb_recording_destroy(ebb_recording *recording) {
    if (!recording) {
        return 0;
    }
    const ebb_device_definition *device = &recording->device->definition;
    for (uint32_t i = 0; i < recording->step_count; i++) {
        const ebb_recorded_step *step = &recording->steps[i];
        if (step->piece) {
            device->destroy_recording(device->data, step->piece);
        }
        if (step->state) {
            ebb_cache_release(recording->states, step->state);
        }
    }
    const uint64_t bytes = ebb_block_charge(recording->block_bytes);
    ebb_free(recording);
    return bytes;
}

static uint64_t forget(ebb_repeat *repeat) {
    const uint64_t bytes = ebb_recording_destroy(repeat->recording);
    *repeat = (ebb_repeat){0};
    return bytes;
}

void ebb_repeats_note(ebb_repeats *repeats, ebb_repeat seen) {
    ebb_repeat *at = repeats->at;
    size_t place = 0;
    while (place < EBB_REMEMBERED_PLANS &&
           (at[place].plan != seen.plan || at[place].address_hash != seen.address_hash)) {
        place++;
    }
    if (place < EBB_REMEMBERED_PLANS) {
        seen = at[place];
    } else {
        for (place = 0; place < EBB_REMEMBERED_PLANS - 1 && at[place].plan;) {
            place++;
        }
        forget(&at[place]);
    }
    seen.runs += !seen.recording && seen.runs < INT32_MAX;
    memmove(at + 1, at, place * sizeof *at);
    at[0] = seen;
    repeats->first_in_use = true;
}

void ebb_repeats_keep(ebb_repeats *repeats, ebb_recording *recording, uint64_t budget) {
    repeats->at[0].recording = recording;
    uint64_t bytes = recording->bytes;
    for (size_t i = 1; i < EBB_REMEMBERED_PLANS; i++) {
        ebb_repeat *repeat = &repeats->at[i];
        if (repeat->recording && (bytes += repeat->recording->bytes) > budget) {
            forget(repeat);
        }
    }
}

uint64_t ebb_repeats_forget(ebb_repeats *repeats, uint64_t arena_bytes) {
    uint64_t freed = 0;
    for (size_t i = repeats && repeats->first_in_use; repeats && i < EBB_REMEMBERED_PLANS; i++) {
        freed += repeats->at[i].arena_bytes > arena_bytes ? forget(&repeats->at[i]) : 0;
    }
    return freed;
}

void ebb_repeats_abandon(ebb_repeats *repeats) {
    for (size_t i = 0; repeats && i < EBB_REMEMBERED_PLANS; i++) {
        ebb_recording *recording = repeats->at[i].recording;
        for (uint32_t step = 0; recording && step < recording->step_count; step++) {
            recording->steps[step].piece = NULL;
        }
        forget(&repeats->at[i]);
    }
}
