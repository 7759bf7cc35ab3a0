/* The driver's memory. New memory is filled with NaNs, and unmapping waits for nothing. */
#include <pthread.h>
#include <sys/mman.h>

#include "tests/cuda/double/inside.h"

#define PAGE_BYTES ((size_t)2 << 20)

typedef struct range {
    enum { PLAIN, RESERVED, PINNED } kind;
    char *start;
    size_t bytes;
    struct range *next;
    char *mapping; /* of a reserved range, which starts within it */
    bool is_mapped[];
} range;

/* It lasts while it has a handle or a mapping. */
typedef struct physical {
    bool is_mapped;
} physical;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static range *ranges;

static CUdeviceptr address_of(const void *memory) {
    return (uintptr_t)memory ^ DEVICE_BIT;
}

static range *add_range(int kind, void *start, size_t bytes) {
    range *made =
        make_thing(kind == PINNED ? PINNED_RANGE : RANGE, sizeof *made + bytes / PAGE_BYTES);
    pthread_mutex_lock(&lock);
    *made = (range){kind, start, bytes, ranges, NULL};
    ranges = made;
    pthread_mutex_unlock(&lock);
    return made;
}

/* The one that holds all those bytes, or NULL. */
static range *find_range(int kind, const void *start, size_t bytes, bool removes) {
    pthread_mutex_lock(&lock);
    range **link = &ranges;
    while (*link && !((int)(*link)->kind == kind && (uintptr_t)start >= (uintptr_t)(*link)->start &&
                      (uintptr_t)start + bytes <= (uintptr_t)(*link)->start + (*link)->bytes)) {
        link = &(*link)->next;
    }
    range *found = *link;
    if (removes) {
        REQUIRE(found && found->start == start);
        *link = found->next;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static bool take_physical(size_t bytes) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    require_context();
    require_no_capture();
    measure_memory(&free_bytes, &total_bytes);
    if (bytes <= free_bytes) {
        count_things(PHYSICAL_BYTE, (int64_t)bytes);
    }
    return bytes <= free_bytes;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
    REQUIRE(bytesize > 0);
    if (FAILING() || !take_physical(bytesize)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    void *memory = NULL;
    REQUIRE(posix_memalign(&memory, 256, bytesize) == 0);
    *dptr = address_of(add_range(PLAIN, memset(memory, 0xff, bytesize), bytesize)->start);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
    require_no_capture();
    range *found = find_range(PLAIN, reach(dptr), 1, true);
    count_things(PHYSICAL_BYTE, -(int64_t)found->bytes);
    free(found->start);
    free_thing(RANGE, found);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

static void require_properties(const CUmemAllocationProp *prop) {
    REQUIRE(double_the_machine()->has_virtual_memory &&
            prop->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
            prop->location.id == double_card_in_use());
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option) {
    (void)option;
    require_properties(prop);
    *granularity = PAGE_BYTES;
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

static void *map_nothing(void *address, size_t bytes) {
    void *mapping =
        mmap(address, bytes, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    return mapping;
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
    REQUIRE(size > 0 && size % PAGE_BYTES == 0 && alignment <= PAGE_BYTES && !addr && !flags);
    if (FAILING() || size > double_the_machine()->largest_reservation) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    char *mapping = map_nothing(NULL, size + PAGE_BYTES);
    range *made = add_range(RESERVED, mapping + PAGE_BYTES - (uintptr_t)mapping % PAGE_BYTES, size);
    made->mapping = mapping;
    *ptr = address_of(made->start);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
    range *found = find_range(RESERVED, reach(ptr), size, true);
    REQUIRE(found->bytes == size && !memchr(found->is_mapped, true, size / PAGE_BYTES));
    munmap(found->mapping, size + PAGE_BYTES);
    free_thing(RANGE, found);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

/* It models allocations of one page, each mapped once. */
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags) {
    require_properties(prop);
    REQUIRE(size == PAGE_BYTES && !flags);
    if (FAILING() || !take_physical(size)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *handle = address_of(make_thing(HANDLE, sizeof(physical)));
    return CUDA_SUCCESS; // NOLINT(clang-analyzer-unix.Malloc): it leaves in disguise
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    physical *memory = reach(handle);
    count_things(PHYSICAL_BYTE, memory->is_mapped ? 0 : -(int64_t)PAGE_BYTES);
    free_thing(HANDLE, memory);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

static bool *page_states(CUdeviceptr ptr, size_t size) {
    range *found = find_range(RESERVED, reach(ptr), size, false);
    REQUIRE(found && ptr % PAGE_BYTES == 0 && size % PAGE_BYTES == 0);
    return &found->is_mapped[((char *)reach(ptr) - found->start) / PAGE_BYTES];
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
    physical *memory = reach(handle);
    bool *is_mapped = page_states(ptr, size);
    REQUIRE(size == PAGE_BYTES && !offset && !flags && !*is_mapped && !memory->is_mapped);
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    *is_mapped = memory->is_mapped = true;
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
    REQUIRE(count == 1 && desc->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE &&
            desc->location.id == double_card_in_use());
    REQUIRE(!memchr(page_states(ptr, size), false, size / PAGE_BYTES));
    if (FAILING()) {
        return CUDA_ERROR_UNKNOWN;
    }
    REQUIRE(mprotect(reach(ptr), size, PROT_READ | PROT_WRITE) == 0);
    memset(reach(ptr), 0xff, size);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
    bool *is_mapped = page_states(ptr, size);
    require_no_capture();
    REQUIRE(size == PAGE_BYTES && *is_mapped);
    *is_mapped = false;
    map_nothing(reach(ptr), size);
    count_things(PHYSICAL_BYTE, -(int64_t)size);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

bool is_pinned(const void *memory, size_t bytes) {
    return find_range(PINNED, memory, bytes, false);
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned int Flags) {
    require_context();
    require_no_capture();
    REQUIRE((uintptr_t)p % 4096 == 0 && bytesize % 4096 == 0 &&
            Flags == CU_MEMHOSTREGISTER_DEVICEMAP);
    if (FAILING()) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    add_range(PINNED, p, bytesize);
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p) {
    free_thing(PINNED_RANGE, find_range(PINNED, p, 1, true));
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned int Flags) {
    require_context();
    REQUIRE(is_pinned(p, 1) && !Flags);
    *pdptr = address_of(p);
    return FAILING() ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}
