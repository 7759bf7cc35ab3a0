#include "tools/ebb/conform/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/ebb/files.h"

/* The loader reads no section headers, so it has not vouched for these. */
static bool read_section(file_bytes file, size_t index, ElfW(Shdr) * out_section) {
    ElfW(Ehdr) header;
    memcpy(&header, file.bytes, sizeof header);
    if (index >= header.e_shnum || header.e_shoff > file.size ||
        (index + 1) * sizeof *out_section > file.size - header.e_shoff) {
        return false;
    }
    memcpy(out_section, file.bytes + header.e_shoff + index * sizeof *out_section,
           sizeof *out_section);
    if (out_section->sh_offset > file.size ||
        out_section->sh_size > file.size - out_section->sh_offset) {
        out_section->sh_size = 0;
    }
    return true;
}

static bool read_entry(file_bytes file, const ElfW(Shdr) * table, size_t index, void *out_entry,
                       size_t size) {
    if (index >= table->sh_size / size) {
        return false;
    }
    memcpy(out_entry, file.bytes + table->sh_offset + index * size, size);
    return true;
}

/* Its name, or NULL past the last. */
static const char *read_symbol(file_bytes file, const ElfW(Shdr) * table, size_t index,
                               ElfW(Sym) * out_symbol) {
    ElfW(Shdr) names;
    if (table->sh_type != SHT_DYNSYM || !read_section(file, table->sh_link, &names) ||
        !read_entry(file, table, index, out_symbol, sizeof *out_symbol) ||
        out_symbol->st_name >= names.sh_size) {
        return NULL;
    }
    const char *name = file.bytes + names.sh_offset + out_symbol->st_name;
    return memchr(name, '\0', names.sh_size - out_symbol->st_name) ? name : NULL;
}

static bool is_export(const ElfW(Sym) * symbol, const char *name) {
    static const char *const from_linkers[] = {"_init", "_fini", "_edata", "_end", "__bss_start"};
    for (size_t i = 0; i < COUNT_OF(from_linkers); i++) {
        if (strcmp(name, from_linkers[i]) == 0) {
            return false;
        }
    }
    /* The name of a version is an absolute symbol. */
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

ebb_status symbols_visit_exports(const char *path, void (*visit)(void *user, const char *name),
                                 void *user, ebb_error *error) {
    file_bytes file;
    TRY(file_map(path, &file, error));
    ElfW(Shdr) table;
    for (size_t at = 0; read_section(file, at, &table); at++) {
        ElfW(Sym) symbol;
        const char *name = NULL;
        for (size_t i = 0; (name = read_symbol(file, &table, i, &symbol)); i++) {
            if (is_export(&symbol, name)) {
                visit(user, name);
            }
        }
    }
    file_unmap(file);
    return EBB_OK;
}

any_function symbols_find(void *library, const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    address = address ? address : dlsym(library, name);
    any_function function = NULL;
    memcpy((void *)&function, (void *)&address, sizeof function);
    return function;
}

/* A relocation that left the function's address in its slot is one to redirect, whatever this
 * processor calls its type. The page stays writable. */
static ebb_status redirect(void *library, uintptr_t address, const redirection *wanted,
                           ebb_error *error) {
    any_function *slot = (any_function *)address; /* NOLINT(performance-no-int-to-ptr) */
    if (address % sizeof *slot || !*slot || *slot != symbols_find(library, wanted->name)) {
        return EBB_OK;
    }
    const size_t page = (size_t)getpagesize();
    if (mprotect((char *)slot - address % page, page, PROT_READ | PROT_WRITE) != 0) {
        return FAIL(error, EBB_ERROR_BACKEND, "cannot watch the plugin's calls of %s: %s",
                    wanted->name, errno_phrase().text);
    }
    *slot = wanted->replacement;
    return EBB_OK;
}

static ebb_status redirect_all(file_bytes file, void *library, const redirection *wanted,
                               size_t count, ebb_error *error) {
    struct link_map *loaded = NULL;
    dlinfo(library, RTLD_DI_LINKMAP, (void *)&loaded);
    ElfW(Shdr) relocations, symbols;
    for (size_t at = 0; read_section(file, at, &relocations); at++) {
        if (relocations.sh_type != SHT_RELA || !read_section(file, relocations.sh_link, &symbols)) {
            continue;
        }
        ElfW(Rela) entry;
        for (size_t i = 0; read_entry(file, &relocations, i, &entry, sizeof entry); i++) {
            ElfW(Sym) symbol;
            const char *name = read_symbol(file, &symbols, ELF64_R_SYM(entry.r_info), &symbol);
            for (size_t j = 0; name && *name && j < count; j++) {
                if (strcmp(name, wanted[j].name) == 0) {
                    TRY(redirect(library, loaded->l_addr + entry.r_offset, &wanted[j], error));
                }
            }
        }
    }
    return EBB_OK;
}

ebb_status symbols_redirect(const char *path, void *library, const redirection *wanted,
                            size_t count, ebb_error *error) {
    file_bytes file;
    TRY(file_map(path, &file, error));
    const ebb_status status = redirect_all(file, library, wanted, count, error);
    file_unmap(file);
    return status;
}
