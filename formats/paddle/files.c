#include "formats/paddle/files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "formats/file.h"

enum { HEAD_BYTES = 256 };

/* Paddle 1 gave the files no stem. */
static const char *const graph_names[] = {".json", ".pdmodel", "__model__", "model", NULL};
static const char *const weights_names[] = {".pdiparams", "__params__", "params", NULL};

ebb_bytes pd_skip_byte_order_mark(ebb_bytes bytes) {
    const bool marked = bytes.size >= 3 && memcmp(bytes.data, "\xef\xbb\xbf", 3) == 0;
    return marked ? (ebb_bytes){bytes.data + 3, bytes.size - 3} : bytes;
}

/* Field 1 and its length, and then block 0's index and the tag of its parent's. */
static bool starts_as_program(ebb_bytes bytes) {
    size_t at = 1;
    while (at < bytes.size && bytes.data[at] & 0x80) {
        at++;
    }
    return at + 4 <= bytes.size && bytes.data[0] == 0x0a &&
           memcmp(bytes.data + at + 1, "\x08\0\x10", 3) == 0;
}

/* Two versions and no LoD, a short descriptor's length, and the tag of its type. */
static bool starts_as_weights(ebb_bytes bytes) {
    static const uint8_t zeros[16] = {0};
    return bytes.size > 20 && memcmp(bytes.data, zeros, sizeof zeros) == 0 && bytes.data[16] &&
           memcmp(bytes.data + 17, "\0\0\0\x08", 4) == 0;
}

static bool starts_as_json(ebb_bytes bytes) {
    bytes = pd_skip_byte_order_mark(bytes);
    size_t at = 0;
    while (at < bytes.size && bytes.data[at] && strchr(" \t\r\n", bytes.data[at])) {
        at++;
    }
    return at < bytes.size && bytes.data[at] == '{';
}

pd_content pd_content_of(ebb_bytes bytes) {
    bytes.size = bytes.size < HEAD_BYTES ? bytes.size : HEAD_BYTES;
    if (starts_as_program(bytes)) {
        return PD_LEGACY;
    }
    if (starts_as_weights(bytes)) {
        return PD_WEIGHTS;
    }
    /* Other formats start with a length, which may look like a brace; JSON has no zero byte. */
    return starts_as_json(bytes) && ebb_bytes_are_text(bytes) ? PD_JSON : PD_OTHER;
}

static ebb_bytes read_head(const char *path, uint8_t head[HEAD_BYTES]) {
    int file = -1;
    uint64_t size = 0;
    if (ebb_file_open(path, &file, &size, &(ebb_error){0}) != EBB_OK) {
        return (ebb_bytes){head, 0};
    }
    const ssize_t got = pread(file, head, HEAD_BYTES, 0);
    close(file);
    return (ebb_bytes){head, got > 0 ? (size_t)got : 0};
}

static bool is_prefix(const char *path) {
    char weights[PATH_MAX];
    return snprintf(weights, sizeof weights, "%s.pdiparams", path) < (int)sizeof weights &&
           access(weights, F_OK) == 0;
}

pd_content pd_content_at(const char *path) {
    struct stat facts;
    uint8_t head[HEAD_BYTES];
    if (stat(path, &facts) != 0) {
        return is_prefix(path) ? PD_PREFIX : PD_OTHER;
    }
    return S_ISDIR(facts.st_mode) ? PD_FOLDER : pd_content_of(read_head(path, head));
}

/* A folder may hold other JSON, such as a configuration. */
static bool is_graph(const char *path) {
    uint8_t room[HEAD_BYTES];
    const ebb_bytes head = read_head(path, room);
    const pd_content content = pd_content_of(head);
    return content == PD_LEGACY ||
           (content == PD_JSON && (memmem(room, head.size, "\"base_code\"", 11) ||
                                   memmem(room, head.size, "\"regions\"", 9)));
}

static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

const char *pd_file_name(const char *path) {
    return path + folder_length(path);
}

static size_t stem_length(const char *path) {
    const char *dot = strrchr(pd_file_name(path), '.');
    return dot ? (size_t)(dot - path) : strlen(path);
}

static char *join(const char *start, size_t length, const char *end, ebb_region *region,
                  ebb_error *error) {
    char *path = ebb_region_allocate(region, length + strlen(end) + 1, 1, error);
    if (path) {
        memcpy(mempcpy(path, start, length), end, strlen(end) + 1);
    }
    return path;
}

static bool exists(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISDIR(facts.st_mode);
}

/* The first file that `suits` and that has one of the names, in the folder of `path`; or, for names
 * that start with a dot, that ending after the first `stem` characters. "" if there is none. */
static const char *find_beside(const char *path, size_t stem, const char *const *names,
                               bool (*suits)(const char *), ebb_region *region, ebb_error *error) {
    for (; *names; names++) {
        const char *other =
            join(path, **names == '.' ? stem : folder_length(path), *names, region, error);
        if (!other || suits(other)) {
            return other;
        }
    }
    return "";
}

/* Higher for a likelier graph, and 0 for none. A file that only has a graph's name counts for
 * least, so that the message says what it is; a backup counts for less than its original. */
static int merit_of(const char *path) {
    const char *ending = path + stem_length(path);
    const bool named_so =
        strcmp(ending, ".pdmodel") == 0 || strcmp(pd_file_name(path), "__model__") == 0;
    if (is_graph(path)) {
        return strcmp(ending, ".json") == 0 ? 4 : 2 + named_so;
    }
    return exists(path) &&
           (named_so || (strcmp(ending, ".json") == 0 && pd_content_at(path) != PD_JSON));
}

/* One model may be there in both formats. */
static const char *choose_graph(DIR *entries, const char *folder, ebb_region *region,
                                ebb_error *error) {
    const char *found = "";
    int best = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const char *path = ebb_path_join(folder, entry->d_name, region, error);
        if (!path) {
            return NULL;
        }
        const int merit = merit_of(path);
        if (merit > 1 && best > 1 &&
            (stem_length(found) != stem_length(path) ||
             strncmp(found, path, stem_length(path)) != 0)) {
            ebb_error_set(
                error, EBB_ERROR_MODEL,
                "the folder has more than one model, such as '%.160s' and '%.160s'; name one",
                pd_file_name(found), entry->d_name);
            return NULL;
        }
        found = merit > best ? path : found;
        best = merit > best ? merit : best;
    }
    if (!*found) {
        ebb_error_set(error, EBB_ERROR_MODEL,
                      "it is a folder with no Paddle inference model (.json, .pdmodel or "
                      "__model__) in it; for an ONNX model, name the file");
        return NULL;
    }
    return found;
}

static const char *find_in_folder(const char *folder, ebb_region *region, ebb_error *error) {
    DIR *entries = opendir(folder);
    if (!entries) {
        ebb_error_set(error, EBB_ERROR_MODEL, "cannot open the folder: %s",
                      ebb_errno_text(errno).text);
        return NULL;
    }
    const char *graph = choose_graph(entries, folder, region, error);
    closedir(entries);
    return graph;
}

const char *pd_find_graph(const char *path, pd_content content, ebb_region *region,
                          ebb_error *error) {
    if (content == PD_FOLDER) {
        return find_in_folder(path, region, error);
    }
    const size_t stem = content == PD_PREFIX ? strlen(path) : stem_length(path);
    const char *graph = content == PD_WEIGHTS || content == PD_PREFIX
                            ? find_beside(path, stem, graph_names, is_graph, region, error)
                            : path;
    if (graph && !*graph) {
        ebb_error_set(error, EBB_ERROR_MODEL,
                      "it has a Paddle model's weights, but there is no graph (.json or .pdmodel) "
                      "of the same name beside it");
        return NULL;
    }
    return graph;
}

const char *pd_find_weights(const char *graph, ebb_region *region, ebb_error *error) {
    const char *weights =
        find_beside(graph, stem_length(graph), weights_names, exists, region, error);
    return weights && !*weights ? join(graph, folder_length(graph), ".", region, error) : weights;
}
