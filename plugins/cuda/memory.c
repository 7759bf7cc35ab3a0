#include "plugins/cuda/memory.h"

#include <time.h>

/* ---- Pages. Each is an allocation of its own, since a mapping cannot be undone in part. ---- */

static CUmemAllocationProp page_properties(const cuda_context *context) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, context->device}};
}

static void unmap_pages(cuda_memory *self, CUdeviceptr address, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += self->page_bytes) {
        self->context->calls.cuMemUnmap(address + done, self->page_bytes);
    }
    cuda_overhead_changed(self);
}

/* The mapping keeps the memory alive, so the handle can go at once. */
static ebb_status map_page(const cuda_memory *self, CUdeviceptr address, ebb_error *error) {
    const cuda_calls *calls = &self->context->calls;
    const CUmemAllocationProp properties = page_properties(self->context);
    CUmemGenericAllocationHandle handle = 0;
    CUDA_TRY(CUDA_DRIVER(calls, error, cuMemCreate, &handle, self->page_bytes, &properties, 0));
    const ebb_status status =
        CUDA_DRIVER(calls, error, cuMemMap, address, self->page_bytes, 0, handle, 0);
    calls->cuMemRelease(handle);
    return status;
}

/* All, or none. */
static ebb_status map_pages(cuda_memory *self, CUdeviceptr address, uint64_t bytes,
                            ebb_error *error) {
    ebb_status status = EBB_OK;
    uint64_t done = 0;
    while (done < bytes && (status = map_page(self, address + done, error)) == EBB_OK) {
        done += self->page_bytes;
    }
    if (status == EBB_OK) {
        const CUmemAccessDesc access = {page_properties(self->context).location,
                                        CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        status =
            CUDA_DRIVER(&self->context->calls, error, cuMemSetAccess, address, bytes, &access, 1);
    }
    if (status != EBB_OK) {
        unmap_pages(self, address, done);
    }
    cuda_overhead_changed(self);
    return status;
}

/* ---- The heap. cuMemFree would do, but it waits for every stream of the context. ---- */

static void leave_page(cuda_memory *self, uint64_t page) {
    if (--self->users[page] == 0) {
        unmap_pages(self, self->heap + page * self->page_bytes, self->page_bytes);
    }
}

static void move_cursor(cuda_memory *self, uint64_t cursor, uint64_t room) {
    if (room) {
        self->users[cursor / self->page_bytes]++;
    }
    if (self->room) {
        leave_page(self, self->cursor / self->page_bytes);
    }
    self->cursor = cursor;
    self->room = room;
}

/* The first of the first `count` free pages in a row, or `page_count`. */
static uint64_t find_free_pages(const cuda_memory *self, uint64_t count) {
    uint64_t first = 0;
    for (uint64_t page = 0; page < self->page_count; page++) {
        first = self->users[page] ? page + 1 : first;
        if (page + 1 - first == count) {
            return first;
        }
    }
    return self->page_count;
}

static ebb_status take_from_heap(cuda_memory *self, uint64_t bytes, CUdeviceptr *out_address,
                                 ebb_error *error) {
    uint64_t offset = self->cursor;
    uint64_t spare = self->room - bytes;
    const uint64_t pages = (bytes + self->page_bytes - 1) / self->page_bytes;
    const bool fits = bytes <= self->room;
    if (!fits) {
        const uint64_t first = find_free_pages(self, pages);
        if (first == self->page_count) {
            return self->context->calls.host->fail(error, EBB_ERROR_MEMORY,
                                                   "the card has no room for %llu more bytes",
                                                   (unsigned long long)bytes);
        }
        offset = first * self->page_bytes;
        spare = pages * self->page_bytes - bytes;
        CUDA_TRY(map_pages(self, self->heap + offset, pages * self->page_bytes, error));
    }
    for (uint64_t i = 0; i < pages; i++) {
        self->users[offset / self->page_bytes + i]++;
    }
    if (fits || spare > self->room) {
        move_cursor(self, offset + bytes, spare);
    }
    self->blocks++;
    *out_address = self->heap + offset;
    return EBB_OK;
}

/* The cursor keeps an emptied page, so that small tensors that come and go map nothing. After a
 * large one it does not, so that the next finds the same address, and a recording can be used. */
static void return_to_heap(cuda_memory *self, CUdeviceptr address, uint64_t bytes) {
    const uint64_t offset = address - self->heap;
    for (uint64_t page = offset / self->page_bytes; page * self->page_bytes < offset + bytes;
         page++) {
        leave_page(self, page);
    }
    self->blocks--;
    const uint64_t page = self->cursor / self->page_bytes;
    if (self->room && self->users[page] == 1) {
        const bool keeps = self->blocks > 0 && bytes < self->page_bytes;
        move_cursor(self, page * self->page_bytes, keeps ? self->page_bytes : 0);
    } else if (self->room && self->cursor == offset + bytes && bytes < self->page_bytes) {
        move_cursor(self, offset, self->room + bytes);
    }
}

/* ---- The device's functions ---- */

static ebb_status take(cuda_memory *self, uint64_t bytes, CUdeviceptr *out_address,
                       ebb_error *error) {
    if (self->page_bytes) {
        return take_from_heap(self, bytes, out_address, error);
    }
    cuda_overhead_changed(self);
    return CUDA_DRIVER(&self->context->calls, error, cuMemAlloc, out_address, bytes);
}

static ebb_status allocate(void *data, uint64_t bytes, void **out_memory, ebb_error *error) {
    cuda_memory *self = data;
    CUdeviceptr address = 0;
    ebb_status status = EBB_OK;
    pthread_mutex_lock(&self->lock);
    CUDA_VISIT(self->context, error, status, take(self, bytes, &address, error));
    self->given_bytes += status == EBB_OK ? bytes : 0;
    pthread_mutex_unlock(&self->lock);
    *out_memory = cuda_pointer_to(address);
    return status;
}

static void release(void *data, void *memory, uint64_t bytes) {
    cuda_memory *self = data;
    cuda_visit visit = cuda_enter(self->context, NULL);
    pthread_mutex_lock(&self->lock);
    if (self->page_bytes) {
        return_to_heap(self, cuda_address_of(memory), bytes);
    } else {
        self->context->calls.cuMemFree(cuda_address_of(memory));
        cuda_overhead_changed(self);
    }
    self->given_bytes -= bytes;
    const bool was_last = self->given_bytes == 0;
    pthread_mutex_unlock(&self->lock);
    if (was_last) {
        cuda_measure_overhead(self);
    }
    cuda_leave(&visit);
}

static ebb_status reserve(void *data, uint64_t bytes, void **out_address, ebb_error *error) {
    const cuda_memory *self = data;
    CUdeviceptr address = 0;
    ebb_status status = EBB_OK;
    CUDA_VISIT(self->context, error, status,
               CUDA_DRIVER(&self->context->calls, error, cuMemAddressReserve, &address, bytes,
                           self->page_bytes, 0, 0));
    *out_address = cuda_pointer_to(address);
    return status;
}

static ebb_status commit(void *data, void *address, uint64_t bytes, ebb_error *error) {
    cuda_memory *self = data;
    ebb_status status = EBB_OK;
    pthread_mutex_lock(&self->lock);
    CUDA_VISIT(self->context, error, status,
               map_pages(self, cuda_address_of(address), bytes, error));
    self->given_bytes += status == EBB_OK ? bytes : 0;
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void decommit(void *data, void *address, uint64_t bytes) {
    cuda_memory *self = data;
    cuda_visit visit = cuda_enter(self->context, NULL);
    pthread_mutex_lock(&self->lock);
    unmap_pages(self, cuda_address_of(address), bytes);
    self->given_bytes -= bytes;
    pthread_mutex_unlock(&self->lock);
    cuda_measure_overhead(self);
    cuda_leave(&visit);
}

static void unreserve(void *data, void *address, uint64_t bytes) {
    const cuda_memory *self = data;
    cuda_visit visit = cuda_enter(self->context, NULL);
    self->context->calls.cuMemAddressFree(cuda_address_of(address), bytes);
    cuda_leave(&visit);
}

void cuda_memory_describe(const cuda_memory *memory, ebb_device_definition *device) {
    device->alignment = CUDA_ALIGNMENT;
    device->memory_bytes = memory->total_bytes;
    device->allocate = allocate;
    device->release = release;
    if (memory->page_bytes) {
        device->granularity = memory->page_bytes;
        device->reserve = reserve;
        device->commit = commit;
        device->decommit = decommit;
        device->unreserve = unreserve;
    }
}

void cuda_measure_overhead(cuda_memory *memory) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const uint64_t second = (uint64_t)now.tv_sec + 1;
    if (atomic_exchange(&memory->measured_at, second) == second) {
        return;
    }
    const cuda_calls *calls = &memory->context->calls;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    pthread_mutex_lock(&memory->lock);
    if (calls->cuMemGetInfo(&free_bytes, &total_bytes) == CUDA_SUCCESS) {
        const uint64_t used = total_bytes - free_bytes;
        calls->host->set_untracked(calls->host, CUDA_DEVICE_NAME,
                                   used > memory->given_bytes ? used - memory->given_bytes : 0);
    }
    pthread_mutex_unlock(&memory->lock);
}

/* ---- Opening and closing ---- */

/* Some systems say that they manage virtual memory, and then refuse a large range. */
static bool reserve_heap(cuda_memory *self) {
    const cuda_calls *calls = &self->context->calls;
    const CUmemAllocationProp properties = page_properties(self->context);
    int is_supported = 0;
    size_t page_bytes = 0;
    if (calls->cuDeviceGetAttribute(&is_supported,
                                    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                                    self->context->device) != CUDA_SUCCESS ||
        !is_supported ||
        calls->cuMemGetAllocationGranularity(&page_bytes, &properties,
                                             CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
        return false;
    }
    const uint64_t count = 2 * self->total_bytes / page_bytes; /* with room for gaps */
    if (calls->cuMemAddressReserve(&self->heap, count * page_bytes, page_bytes, 0, 0) !=
        CUDA_SUCCESS) {
        return false;
    }
    self->page_bytes = page_bytes;
    self->page_count = count;
    return true;
}

ebb_status cuda_memory_open(cuda_memory *memory, const cuda_context *context, ebb_error *error) {
    const ebb_host *host = context->calls.host;
    *memory = (cuda_memory){.context = context};
    pthread_mutex_init(&memory->lock, NULL);
    const char *allocator = host->setting(host, "allocator");
    const bool is_plain = allocator && strcmp(allocator, "plain") == 0;
    if (allocator && !is_plain && strcmp(allocator, "virtual") != 0) {
        return host->fail(error, EBB_ERROR_SETTING,
                          "cuda.allocator takes virtual or plain, not '%.160s'", allocator);
    }
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CUDA_TRY(CUDA_DRIVER(&context->calls, error, cuMemGetInfo, &free_bytes, &total_bytes));
    memory->total_bytes = total_bytes;
    if (is_plain) {
        return EBB_OK;
    }
    if (!reserve_heap(memory)) {
        host->log(host, EBB_LOG_WARNING,
                  "virtual memory management is not available, so the allocator is plain");
        return EBB_OK;
    }
    const size_t bytes = memory->page_count * sizeof *memory->users;
    if (!(memory->users = host->allocator->allocate(host->allocator, bytes, error))) {
        return EBB_ERROR_MEMORY;
    }
    memset(memory->users, 0, bytes);
    return EBB_OK;
}

void cuda_memory_close(cuda_memory *memory) {
    const cuda_calls *calls = &memory->context->calls;
    if (memory->page_bytes) {
        calls->cuMemAddressFree(memory->heap, memory->page_count * memory->page_bytes);
    }
    calls->host->allocator->release(calls->host->allocator, memory->users);
    pthread_mutex_destroy(&memory->lock);
}
