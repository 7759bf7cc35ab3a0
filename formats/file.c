#include "formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"

static ebb_status fail_to_open(ebb_error *error) {
    return EBB_FAIL(error, EBB_ERROR_MODEL, "cannot open the file: %s", ebb_errno_text(errno).text);
}

static ebb_status measure(int file, uint64_t *out_size, ebb_error *error) {
    struct stat facts;
    if (fstat(file, &facts) != 0) {
        return fail_to_open(error);
    }
    if (!S_ISREG(facts.st_mode)) {
        return EBB_FAIL(error, EBB_ERROR_MODEL, "it is a %s, not a regular file",
                        S_ISDIR(facts.st_mode) ? "folder" : "pipe or device");
    }
    *out_size = (uint64_t)facts.st_size;
    return EBB_OK;
}

ebb_status ebb_file_open(const char *path, int *out_file, uint64_t *out_size, ebb_error *error) {
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0) {
        return fail_to_open(error);
    }
    const ebb_status status = measure(file, out_size, error);
    if (status == EBB_OK) {
        *out_file = file;
    } else {
        close(file);
    }
    return status;
}

bool ebb_path_may_leave_folder(const char *path) {
    for (const char *part = path; *part; part += strspn(part, "/")) {
        const size_t length = strcspn(part, "/");
        if (length == 0 || (length == 2 && strncmp(part, "..", 2) == 0)) {
            return true;
        }
        part += length;
    }
    return false;
}

char *ebb_path_join(const char *folder, const char *name, ebb_region *region, ebb_error *error) {
    const size_t size = strlen(folder) + strlen(name) + sizeof "/";
    char *path = ebb_region_allocate(region, size, 1, error);
    if (path) {
        snprintf(path, size, "%s/%s", folder, name);
    }
    return path;
}

typedef struct signature {
    const char *magic;
    size_t size;
    size_t first_offset; /* it starts somewhere from here */
    size_t last_offset;  /* to here */
    const char *description;
} signature;

#define MAGIC(literal) literal, sizeof(literal) - 1

static const char web_page[] = "an HTML page; download the raw file, not the page that shows it";

/* The first that matches is taken. */
static const signature signatures[] = {
    {MAGIC("version https://git-lfs"), 0, 0,
     "a Git LFS pointer; fetch the real file with 'git lfs pull'"},
    {MAGIC("<html"), 0, 256, web_page},
    {MAGIC("<HTML"), 0, 256, web_page},
    {MAGIC("<!DOCTYPE"), 0, 16, web_page},
    {MAGIC("<!doctype"), 0, 16, web_page},
    {MAGIC("PK\3\4"), 0, 0, "a zip archive, such as a PyTorch checkpoint; export it to ONNX"},
    {MAGIC("\0\0\0\0{"), 4, 4, "a safetensors file, which holds weights but no graph"},
    {MAGIC("ORTM"), 4, 4, "a model in ONNX Runtime's .ort format; use the .onnx it came from"},
    {MAGIC("TFL3"), 4, 4, "a TensorFlow Lite model"},
    {MAGIC("GGUF"), 0, 0, "a GGUF model"},
    {MAGIC("\x89HDF"), 0, 0, "an HDF5 file, such as a Keras model"},
    {MAGIC("\x80\2"), 0, 0, "a Python pickle, such as a PyTorch checkpoint; export it to ONNX"},
    {MAGIC("\x80\4"), 0, 0,
     "a Python pickle, such as a Paddle checkpoint (.pdparams); export it with paddle.jit.save"},
    {MAGIC("\x93NUMPY"), 0, 0, "a NumPy array"},
    {MAGIC("\x89PNG"), 0, 0, "a PNG image"},
    {MAGIC("\xff\xd8\xff"), 0, 0, "a JPEG image"},
    {MAGIC("GIF8"), 0, 0, "a GIF image"},
    {MAGIC("\x1f\x8b"), 0, 0, "a gzip archive; unpack it first"},
    {MAGIC("ustar"), 257, 257, "a tar archive; unpack it first"},
    {MAGIC("\177ELF"), 0, 0, "a program or shared library"},
    {MAGIC("\0\0\0\0\0\0\0\0"), 0, 0,
     "raw weights or an unfinished download (it starts with zeros)"},
};

static bool matches(const signature *candidate, ebb_bytes contents) {
    for (size_t offset = candidate->first_offset;
         offset <= candidate->last_offset && offset + candidate->size <= contents.size; offset++) {
        if (memcmp(contents.data + offset, candidate->magic, candidate->size) == 0) {
            return true;
        }
    }
    return false;
}

static bool starts_as_text(ebb_bytes contents) {
    for (size_t i = 0; i < contents.size && i < 256; i++) {
        const uint8_t byte = contents.data[i];
        if ((byte < ' ' || byte > '~') && byte != '\n' && byte != '\r' && byte != '\t') {
            return false;
        }
    }
    return true;
}

const char *ebb_file_describe(ebb_bytes contents) {
    for (size_t i = 0; i < EBB_COUNT_OF(signatures); i++) {
        if (matches(&signatures[i], contents)) {
            return signatures[i].description;
        }
    }
    return starts_as_text(contents) ? "a text file" : NULL;
}
