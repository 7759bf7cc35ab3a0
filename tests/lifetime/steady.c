/* Counts the calls for memory that runs on ref make, into the caller's outputs, by standing in for
 * glibc's functions. Prints the count for the first run and for a hundred more, as JSON.
 *
 *   steady MODEL */
#include "tests/lifetime/client.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static atomic_long calls;

EBB_EXPORT void *malloc(size_t size) {
    calls++;
    return __libc_malloc(size);
}

EBB_EXPORT void *calloc(size_t nmemb, size_t size) {
    calls++;
    return __libc_calloc(nmemb, size);
}

EBB_EXPORT void *realloc(void *ptr, size_t size) {
    calls++;
    return __libc_realloc(ptr, size);
}

EBB_EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    calls++;
    return __libc_memalign(alignment, size);
}

EBB_EXPORT void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset) {
    calls++;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the system call returns the address as a number
    return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: steady MODEL");
    const int64_t dims[] = {1, 3, 48, 48};
    ebb_error error;
    ebb_runtime *runtime = start_runtime("2");
    ebb_model *model = NULL;
    ebb_tensor *image = NULL;
    ebb_tensor *scores = NULL;
    check(ebb_model_load(runtime, argv[1], NULL, &model, &error), &error);
    check(ebb_tensor_create(EBB_FLOAT32, dims, 4, &image, &error), &error);
    calls = 0;
    check(ebb_model_run(model, NULL, &image, 1, &scores, 1, NULL, &error), &error);
    const long first = atomic_exchange(&calls, 0);
    for (int run = 0; run < 100; run++) {
        check(ebb_model_run(model, NULL, &image, 1, &scores, 1, NULL, &error), &error);
    }
    const long steady = calls;
    printf("{\"first\": %ld, \"steady\": %ld}\n", first, steady);
    ebb_tensor_release(image);
    ebb_tensor_release(scores);
    unload(runtime, "ref", model);
    shut_down(runtime);
    return 0;
}
