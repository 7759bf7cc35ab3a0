#include "core/memory/gate.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/checked.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/memory/poison.h"

#define LEAST_MAPPED_BYTES ((size_t)64 << 10)
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Lies before each block. */
typedef struct block_header {
    _Alignas(EBB_HOST_ALIGNMENT) ebb_tag tag;
    size_t bytes; /* as charged: header and rounding included */
    bool mapped;
} block_header;

static ebb_status refuse(uint64_t bytes, ebb_error *error) {
    ebb_error_set(error, EBB_ERROR_MEMORY, "out of memory: the system refused %s",
                  ebb_bytes_text(bytes).text);
    error->needed_bytes = bytes;
    return EBB_ERROR_MEMORY;
}

/* Large ranges start on a huge page and ask for those: kernels stream through them, and a TLB miss
 * is dear in a virtual machine. A huge page never reaches outside the accessible range. */
static void *map_pages(size_t bytes, int protection) {
    const size_t slack = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *mapping = mmap(NULL, bytes + slack, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) {
        return NULL;
    }
    if (!slack) {
        return mapping;
    }
    const size_t lead = ebb_round_up((uintptr_t)mapping, slack) - (uintptr_t)mapping;
    if (lead) {
        munmap(mapping, lead);
    }
    munmap(mapping + lead + bytes, slack - lead);
    madvise(mapping + lead, bytes, MADV_HUGEPAGE);
    return mapping + lead;
}

/* A block is about to be written, and one call for its small pages costs a fraction of a fault for
 * each. Where the system lacks the call, the faults do the work. */
static void *map_block(size_t bytes) {
    char *block = map_pages(bytes, PROT_READ | PROT_WRITE);
#ifdef MADV_POPULATE_WRITE
    const size_t small = bytes % HUGE_PAGE_BYTES;
    if (block) {
        madvise(block + bytes - small, small, MADV_POPULATE_WRITE);
    }
#endif
    return block;
}

/* AddressSanitizer guards only what comes from malloc. */
static bool is_mapped(size_t bytes) {
    return bytes >= LEAST_MAPPED_BYTES && !EBB_ADDRESS_SANITIZER;
}

size_t ebb_block_charge(size_t bytes) {
    return ebb_round_up(sizeof(block_header) + bytes,
                        is_mapped(bytes) ? (size_t)getpagesize() : EBB_HOST_ALIGNMENT);
}

void ebb_return_free_heap(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void *ebb_allocate(ebb_tag tag, size_t bytes, ebb_error *error) {
    if (bytes > EBB_MAX_BYTES) {
        refuse(bytes, error);
        return NULL;
    }
    const bool mapped = is_mapped(bytes);
    const size_t total = ebb_block_charge(bytes);
    if (ebb_ledger_charge(&tag, total, error) != EBB_OK) {
        return NULL;
    }
    block_header *header = mapped ? map_block(total) : aligned_alloc(EBB_HOST_ALIGNMENT, total);
    if (!header) {
        ebb_ledger_refund(&tag, total);
        refuse(total, error);
        return NULL;
    }
    *header = (block_header){.tag = tag, .bytes = total, .mapped = mapped};
    ebb_poison((char *)(header + 1) + bytes, total - sizeof *header - bytes, true);
    return header + 1;
}

void *ebb_allocate_zeroed(ebb_tag tag, size_t count, size_t size, ebb_error *error) {
    const size_t bytes = ebb_array_bytes(count, size);
    block_header *block = ebb_allocate(tag, bytes, error);
    if (block && !block[-1].mapped) {
        memset(block, 0, bytes);
    }
    return block;
}

void ebb_free(void *block) {
    if (!block) {
        return;
    }
    block_header *header = (block_header *)block - 1;
    const block_header was = *header;
    if (was.mapped) {
        munmap(header, was.bytes);
    } else {
        free(header);
    }
    ebb_ledger_refund(&was.tag, was.bytes);
}

bool ebb_block_can_grow(const void *block) {
    return ((const block_header *)block)[-1].mapped;
}

void *ebb_block_grow(void *block, size_t bytes, ebb_error *error) {
    block_header *header = (block_header *)block - 1;
    if (bytes > EBB_MAX_BYTES) {
        refuse(bytes, error);
        return NULL;
    }
    const size_t total = ebb_block_charge(bytes);
    if (total <= header->bytes) {
        return block;
    }
    if (ebb_ledger_charge(&header->tag, total - header->bytes, error) != EBB_OK) {
        return NULL;
    }
    block_header *grown = mremap(header, header->bytes, total, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED) {
        ebb_ledger_refund(&header->tag, total - header->bytes);
        refuse(total, error);
        return NULL;
    }
    if (grown->bytes < HUGE_PAGE_BYTES && total >= HUGE_PAGE_BYTES) {
        madvise(grown, total, MADV_HUGEPAGE);
    }
    grown->bytes = total;
    return grown + 1;
}

void ebb_disown(void *block) {
    block_header *header = (block_header *)block - 1;
    ebb_ledger_refund(&header->tag, header->bytes);
    header->tag = (ebb_tag){0};
}

static ebb_status host_reserve(void *data, uint64_t bytes, void **out_address, ebb_error *error) {
    (void)data;
    *out_address = map_pages(bytes, PROT_NONE);
    return *out_address ? EBB_OK : refuse(bytes, error);
}

static ebb_status host_commit(void *data, void *address, uint64_t bytes, ebb_error *error) {
    (void)data;
    return mprotect(address, bytes, PROT_READ | PROT_WRITE) == 0 ? EBB_OK : refuse(bytes, error);
}

static void host_decommit(void *data, void *address, uint64_t bytes) {
    (void)data;
    ebb_poison(address, bytes, false);
    madvise(address, bytes, MADV_DONTNEED);
    mprotect(address, bytes, PROT_NONE);
}

static void host_unreserve(void *data, void *address, uint64_t bytes) {
    (void)data;
    munmap(address, bytes);
}

ebb_device_definition ebb_host_device(void) {
    return (ebb_device_definition){
        .struct_size = sizeof(ebb_device_definition),
        .alignment = EBB_HOST_ALIGNMENT,
        .name = "host",
        .granularity = (uint64_t)getpagesize(),
        .reserve = host_reserve,
        .commit = host_commit,
        .decommit = host_decommit,
        .unreserve = host_unreserve,
        .memory_bytes = ebb_usable_memory(),
    };
}

void *ebb_map_blank(size_t bytes, ebb_error *error) {
    void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) {
        refuse(bytes, error);
        return NULL;
    }
    madvise(mapping, bytes, MADV_NOHUGEPAGE);
    return mapping;
}

void ebb_unmap_blank(void *mapping, size_t bytes) {
    munmap(mapping, bytes);
}
