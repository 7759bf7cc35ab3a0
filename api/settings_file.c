/* iniparser reads the file. It drops some text without a word, and its versions differ, so each
 * line is first held to the syntax that docs/settings.md gives. */
#include "api/settings_file.h"

#include <errno.h>
#include <iniparser.h>
#include <stdio.h>
#include <strings.h>

#include "api/settings.h"

#define LONGEST_LINE 1000
#define BLANKS " \t"
#define COMMENT_MARKS ";#"

typedef struct ini_lines {
    FILE *file;
    size_t number;
    size_t length;    /* of `buffer`, which may hold NUL; above LONGEST_LINE if it was cut */
    const char *text; /* that, less the blanks around it */
    char buffer[LONGEST_LINE + 3];
} ini_lines;

static const char *skip_blanks(const char *text) {
    return text + strspn(text, BLANKS);
}

static bool next_line(ini_lines *line) {
    size_t length = 0;
    int byte = 0;
    while (length + 1 < sizeof line->buffer && (byte = getc(line->file)) != EOF && byte != '\n') {
        line->buffer[length++] = (char)byte;
    }
    const bool was_cut = length + 1 == sizeof line->buffer;
    while (!was_cut && length && line->buffer[length - 1] &&
           strchr(BLANKS "\r", line->buffer[length - 1])) {
        length--;
    }
    line->buffer[length] = '\0';
    line->length = length;
    line->text = skip_blanks(line->buffer);
    line->number++;
    return byte != EOF || length > 0;
}

static bool is_empty_or_comment(const char *text) {
    return strchr(COMMENT_MARKS, *skip_blanks(text)) != NULL;
}

static bool has_key(const ini_lines *line) {
    return !is_empty_or_comment(line->text) && *line->text != '[';
}

/* Each of these says what is wrong, or gives NULL. */
static const char *fault_in_bytes(const ini_lines *line) {
    if (strlen(line->buffer) < line->length) {
        return "it has NUL bytes, as UTF-16 has; save the file as UTF-8";
    }
    if (strncmp(line->buffer, "\xEF\xBB\xBF", 3) == 0) {
        return "it starts with a byte-order mark; save the file as UTF-8 without one";
    }
    if (strchr(line->buffer, '\r')) {
        return "it has a carriage return inside it; end each line with LF or CRLF";
    }
    if (strpbrk(line->buffer, "\f\v")) { /* which iniparser takes for blanks */
        return "it has a form feed or a vertical tab; remove that";
    }
    if (line->length > LONGEST_LINE) {
        return "it is longer than 1000 bytes";
    }
    return line->length && line->buffer[line->length - 1] == '\\'
               ? "it ends with a backslash, but a line cannot be continued"
               : NULL;
}

static const char *fault_in_section(const char *text) {
    const char *name = skip_blanks(text + 1);
    const char *end = name + strcspn(name, "]:");
    if (*end != ']' || end == name) {
        return "a section is a name in brackets, such as [runtime]";
    }
    return end[1] ? "a section needs a line of its own, with no key or comment after it" : NULL;
}

static const char *fault_in_value(const char *value) {
    if (*value != '"' && *value != '\'') {
        const char *mark = value + strcspn(value, COMMENT_MARKS);
        return *mark && mark[1] && mark > value && !strchr(BLANKS, mark[-1])
                   ? "';' or '#' touches the value; put a space before a comment, commas in a "
                     "list, or quotes around a value that has one"
                   : NULL;
    }
    const char *end = strchr(value + 1, *value);
    if (!end) {
        return "the quote is not closed";
    }
    if (memchr(value, '\\', (size_t)(end - value))) {
        return "a value in quotes cannot have a backslash";
    }
    return is_empty_or_comment(end + 1)
               ? NULL
               : "text follows the closing quote; one pair goes around the whole value or list";
}

static const char *fault_in_syntax(const char *text) {
    if (is_empty_or_comment(text)) {
        return NULL;
    }
    if (memmem(text, strcspn(text, COMMENT_MARKS), "\xC2\xA0", 2)) {
        return "it has a no-break space; type a plain one";
    }
    if (*text == '[') {
        return fault_in_section(text);
    }
    const char *sign = text + strcspn(text, "=" COMMENT_MARKS);
    return *sign == '=' && sign > text
               ? fault_in_value(skip_blanks(sign + 1))
               : "not an INI file, whose lines are each a [section], a key = value or a comment";
}

static ebb_status fail_to_read(ebb_error *error) {
    return EBB_FAIL(error, EBB_ERROR_SETTING, "%s",
                    errno == ESPIPE ? "it must be a regular file" : ebb_errno_text(errno).text);
}

static ebb_status check_lines(FILE *file, ebb_error *error) {
    for (ini_lines line = {.file = file}; next_line(&line);) {
        const char *fault = fault_in_bytes(&line);
        if (fault) {
            return EBB_FAIL(error, EBB_ERROR_SETTING, "line %zu: %s", line.number, fault);
        }
        if ((fault = fault_in_syntax(line.text))) {
            return EBB_FAIL(error, EBB_ERROR_SETTING, "line %zu: '%.160s': %s", line.number,
                            line.text, fault);
        }
    }
    return ferror(file) || fseek(file, 0, SEEK_SET) != 0 ? fail_to_read(error) : EBB_OK;
}

/* `key` is "section:name", or NULL past the last. The entries are in the lines' order, and a
 * repeated key has only one, so a line that is not the next entry's is a repeat. */
static ebb_status set_entry(ebb_settings *settings, const char *line, char *key, const char *value,
                            ebb_error *error) {
    char *colon = key ? strchr(key, ':') : NULL;
    const size_t length = colon ? strlen(colon + 1) : 0;
    if (!colon || strncasecmp(line, colon + 1, length) != 0 || *skip_blanks(line + length) != '=') {
        return EBB_FAIL(error, EBB_ERROR_SETTING,
                        "'%.160s' repeats a key; give each once, with commas in a list", line);
    }
    if (colon == key) {
        return EBB_FAIL(error, EBB_ERROR_SETTING,
                        "'%.160s' comes before any section, such as [runtime]", colon + 1);
    }
    *colon = '.';
    return ebb_settings_set(settings, key, value, error);
}

static ebb_status set_entries(ebb_settings *settings, FILE *file, const dictionary *entries,
                              ebb_error *error) {
    const size_t size = (size_t)entries->size;
    size_t at = 0;
    for (ini_lines line = {.file = file}; next_line(&line);) {
        if (!has_key(&line)) {
            continue;
        }
        while (at < size && !entries->val[at]) { /* a section's own entry has no value */
            at++;
        }
        if (set_entry(settings, line.text, at < size ? entries->key[at] : NULL,
                      at < size ? entries->val[at] : NULL, error) != EBB_OK) {
            ebb_error_prefix(error, "line %zu", line.number);
            return error->status;
        }
        at++;
    }
    return ferror(file) ? fail_to_read(error) : EBB_OK;
}

static ebb_status read_open_file(ebb_settings *settings, FILE *file, const char *path,
                                 ebb_error *error) {
    EBB_TRY(check_lines(file, error));
    dictionary *entries = iniparser_load(path);
    if (!entries) {
        return EBB_FAIL(error, EBB_ERROR_SETTING, "it cannot be read as an INI file");
    }
    const ebb_status status = set_entries(settings, file, entries, error);
    iniparser_freedict(entries);
    return status;
}

ebb_status ebb_settings_add_file(ebb_settings *settings, const char *path, ebb_error *error) {
    FILE *file = fopen(path, "re");
    const ebb_status status =
        file ? read_open_file(settings, file, path, error) : fail_to_read(error);
    if (file) {
        fclose(file);
    }
    if (status != EBB_OK) {
        ebb_error_prefix(error, "settings file '%s'", path);
    }
    return status;
}
