#include "tools/ebb/conform/device_check.h"

/* Several blocks, since one may be aligned by chance. */
enum { BLOCKS = 8, BYTES = 320, ROWS = 5, ROW_BYTES = 24 };
enum { SENT_PITCH = 40, FIRST_PITCH = 56, SECOND_PITCH = 32, RECEIVED_PITCH = 64 };

static ebb_status take_blocks(const ebb_device_definition *device, uint64_t bytes,
                              void *out_blocks[BLOCKS], ebb_error *error) {
    for (size_t i = 0; i < BLOCKS; i++) {
        void *block = NULL;
        TRY(device->allocate(device->data, bytes, &block, error));
        out_blocks[i] = block;
        if ((uintptr_t)block % device->alignment) {
            return FAIL(error, ERROR_CHECK, "allocate gives memory that is not aligned to %u bytes",
                        device->alignment);
        }
    }
    return EBB_OK;
}

/* Rows go to the device, across it and back, with another pitch in each place. */
static ebb_status send_rows_around(const ebb_device_definition *device, void *stream,
                                   void *const blocks[BLOCKS], ebb_error *error) {
    uint8_t sent[BYTES], received[BYTES] = {0};
    for (size_t i = 0; i < BYTES; i++) {
        sent[i] = (uint8_t)(1 + i % UINT8_MAX);
    }
    const struct {
        void *memory;
        uint64_t pitch;
    } places[] = {{sent, SENT_PITCH},
                  {blocks[0], FIRST_PITCH},
                  {blocks[1], SECOND_PITCH},
                  {received, RECEIVED_PITCH}};
    const ebb_copy_direction ways[] = {EBB_COPY_TO_DEVICE, EBB_COPY_ON_DEVICE, EBB_COPY_TO_HOST};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const ebb_copy copy = {sizeof copy, ways[i], places[i + 1].memory, places[i].memory,
                               ROW_BYTES,   ROWS,    places[i + 1].pitch,  places[i].pitch};
        TRY(device->copy(device->data, stream, &copy, error));
        TRY(device->wait(device->data, stream, error));
    }
    for (size_t i = 0; i < BYTES; i++) {
        const size_t row = i / RECEIVED_PITCH, column = i % RECEIVED_PITCH;
        if (received[i] != (column < ROW_BYTES ? sent[row * SENT_PITCH + column] : 0)) {
            return FAIL(error, ERROR_CHECK,
                        "copies of %d rows, to the device, on it and back, leave byte %zu of row "
                        "%zu wrong",
                        ROWS, column, row);
        }
    }
    return EBB_OK;
}

void check_device(const ebb_device_definition *device, check *current) {
    const uint64_t bytes = device->alignment * (1 + (uint64_t)BYTES / device->alignment);
    void *blocks[BLOCKS] = {0};
    void *stream = NULL;
    ebb_error error = {0};
    ebb_status status = take_blocks(device, bytes, blocks, &error);
    if (status == EBB_OK &&
        (status = device->create_stream(device->data, &stream, &error)) == EBB_OK) {
        status = send_rows_around(device, stream, blocks, &error);
        device->destroy_stream(device->data, stream);
    }
    for (size_t i = 0; i < BLOCKS && blocks[i]; i++) {
        device->release(device->data, blocks[i], bytes);
    }
    if (status != EBB_OK) {
        check_break(current, RULE_DEVICE, "device '%s': %s", device->name, error.message);
    }
}
