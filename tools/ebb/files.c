#include "tools/ebb/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static ebb_status map_open_file(int descriptor, const char *path, file_bytes *out_file,
                                ebb_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return FAIL_ON_FILE(error, EBB_ERROR_INPUT, "read", path);
    }
    if (!S_ISREG(facts.st_mode)) {
        return FAIL(error, EBB_ERROR_INPUT, "'%s' is not a regular file", path);
    }
    if (facts.st_size == 0) {
        return FAIL(error, EBB_ERROR_INPUT, "'%s' is empty", path);
    }
    const void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return FAIL_ON_FILE(error, EBB_ERROR_INPUT, "read", path);
    }
    *out_file = (file_bytes){bytes, (size_t)facts.st_size, true};
    return EBB_OK;
}

ebb_status file_map(const char *path, file_bytes *out_file, ebb_error *error) {
    /* Without O_NONBLOCK, opening a named pipe waits for a writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return FAIL_ON_FILE(error, EBB_ERROR_INPUT, "open", path);
    }
    const ebb_status status = map_open_file(descriptor, path, out_file, error);
    close(descriptor);
    return status;
}

void file_unmap(file_bytes file) {
    munmap((void *)file.bytes, file.size);
}

void file_copy(void *destination, file_bytes file, size_t size) {
    const size_t most = (size_t)2 << 20;
    for (size_t at = 0; at < size; at += most) {
        const char *source = file.bytes + at;
        const size_t count = size - at < most ? size - at : most;
        memcpy((char *)destination + at, source, count);
        if (file.is_mapped) {
            const size_t lead = (uintptr_t)source % (size_t)getpagesize();
            madvise((void *)(source - lead), lead + count, MADV_DONTNEED);
        }
    }
}

bool file_starts_with(file_bytes file, const char *signature) {
    const size_t length = strlen(signature);
    return file.size >= length && memcmp(file.bytes, signature, length) == 0;
}

ebb_status file_check_writable(const char *path, ebb_error *error) {
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
        close(descriptor);
        unlink(path);
        return EBB_OK;
    }
    return errno == EEXIST && access(path, W_OK) == 0
               ? EBB_OK
               : FAIL_ON_FILE(error, ERROR_OUTPUT, "write", path);
}

ebb_status file_create(const char *path, FILE **out_file, ebb_error *error) {
    *out_file = fopen(path, "wbe");
    return *out_file ? EBB_OK : FAIL_ON_FILE(error, ERROR_OUTPUT, "write", path);
}

ebb_status file_close(FILE *file, const char *path, ebb_error *error) {
    const bool failed = ferror(file);
    return fclose(file) != 0 || failed ? FAIL_ON_FILE(error, ERROR_OUTPUT, "write", path) : EBB_OK;
}

ebb_status folder_create(const char *path, ebb_error *error) {
    char *prefix = strdup(path);
    if (!prefix) {
        return OUT_OF_MEMORY(error);
    }
    ebb_status status = EBB_OK;
    for (size_t end = 1; status == EBB_OK && path[end - 1]; end++) {
        if (path[end] == '/' || !path[end]) {
            prefix[end] = '\0';
            if (mkdir(prefix, 0777) != 0 && errno != EEXIST) {
                status = FAIL_ON_FILE(error, ERROR_OUTPUT, "create the folder", prefix);
            }
            prefix[end] = path[end];
        }
    }
    free(prefix);
    return status;
}
