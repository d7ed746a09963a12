/* Copies an object's segments into its image, with what glibc must not see changed or left out.
 * docs/architecture.md lists the changes.
 *
 * Thunks, the paths of dependencies and a longer table of program headers go into an extra segment,
 * which the image has only if it needs it. Its strings lie past DT_STRSZ, which glibc does not
 * check. */
#include "rewrite.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/list.h"
#include "base/tools.h"
#include "bindings.h"
#include "code_pages.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "hook.h"
#include "image.h"
#include "machine.h"
#include "module.h"
#include "patcher.h"
#include "relocations.h"
#include "segments.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct writer {
    struct image *image;
    const struct module *module;
    const struct elf *elf;
    struct bindings bindings;
    uint64_t extra_at; /* both its address and its offset, so e_phoff is right in memory too */
    unsigned char *extra;
    size_t extra_size;
    uint64_t strings_at; /* where DT_STRTAB points */
    struct patcher *patcher;
};

static void put(struct writer *writer, uint64_t offset, const void *bytes, size_t size) {
    patcher_write(writer->patcher, offset, bytes, size);
}

static void replace(struct writer *writer, const void *original, const void *bytes, size_t size) {
    put(writer, elf_offset_of(writer->elf, original), bytes, size);
}

/* Appends to the extra segment, and gives the address at which the bytes will be. */
static uint64_t extra_add(struct writer *writer, const void *bytes, size_t size) {
    uint64_t address = writer->extra_at + writer->extra_size;
    unsigned char *grown = realloc(writer->extra, writer->extra_size + size + 1);
    if (!grown) {
        writer->patcher->error = ENOMEM;
        return address;
    }
    memcpy(grown + writer->extra_size, bytes, size);
    writer->extra = grown;
    writer->extra_size += size;
    return address;
}

static Elf64_Word add_string(struct writer *writer, const char *string) {
    assert(string);
    return (Elf64_Word)(extra_add(writer, string, strlen(string) + 1) - writer->strings_at);
}

/* Copies a range of the file. If the image defers relocations, it leaves out their tables from
 * `kind` on, which relocations_split writes. */
static void copy_range(struct writer *writer, uint64_t start, uint64_t end, size_t kind) {
    if (start >= end)
        return;
    if (!writer->image->defers || kind > ELF_PLT_RELA) {
        put(writer, start, writer->elf->bytes + start, end - start);
        return;
    }
    const struct elf_table *table = &writer->elf->tables[kind];
    uint64_t gap = table->data ? elf_offset_of(writer->elf, table->data) : end;
    copy_range(writer, start, gap < end ? gap : end, kind + 1);
    copy_range(writer, gap + table->size > start ? gap + table->size : start, end, kind + 1);
}

static void copy_without_code(struct writer *writer, const Elf64_Phdr *load) {
    struct span gap = shareable_pages(writer->elf, load);
    uint64_t shift = load->p_offset - load->p_vaddr;
    copy_range(writer, load->p_offset, gap.start + shift, ELF_RELA);
    copy_range(writer, gap.end + shift, load->p_offset + load->p_filesz, ELF_RELA);
}

/* How much of the file the image takes: up to the end of the last segment, or all of it under
 * valgrind, which reads its symbols from the image. */
static uint64_t contents_size(const struct elf *elf) {
    uint64_t end = running_on_valgrind() ? elf->size : 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *load = &elf->segments[i];
        if (load->p_type == PT_LOAD && load->p_filesz && load->p_offset + load->p_filesz > end)
            end = load->p_offset + load->p_filesz;
    }
    return end;
}

static void copy_contents(struct writer *writer) {
    const struct elf *elf = writer->elf;
    if (!writer->image->without_code)
        put(writer, 0, elf->bytes, contents_size(elf));
    for (size_t i = 0; writer->image->without_code && i < elf->segment_count; i++)
        if (elf->segments[i].p_type == PT_LOAD && elf->segments[i].p_filesz)
            copy_without_code(writer, &elf->segments[i]);
}

static void add_thunks(struct writer *writer) {
    const struct list *hooks = &writer->bindings.hooks;
    unsigned char *code = hooks->count ? malloc(hooks->count * THUNK_SIZE) : NULL;
    for (size_t i = 0; code && i < hooks->count; i++)
        hook_write_thunk(code + i * THUNK_SIZE, hooks->items[i], &writer->image->module);
    if (code)
        extra_add(writer, code, hooks->count * THUNK_SIZE);
    else if (hooks->count)
        writer->patcher->error = ENOMEM;
    free(code);
}

static void add_spare_code(struct writer *writer, const struct link_job *job) {
    size_t size = job->spare_code ? job->spare_code(writer->module->object) : 0;
    void *zeros = size && size != SIZE_MAX ? calloc(1, size) : NULL;
    if (zeros)
        writer->image->spare = extra_add(writer, zeros, size);
    else if (size)
        writer->patcher->error = ENOMEM;
    free(zeros);
}

/* Offsets of strings have 32 bits, so gigabytes of zeroed data put the extra segment out of the
 * string table's reach. The whole table is then copied into that segment. */
static void place_strings(struct writer *writer) {
    const struct elf_table *strings = &writer->elf->tables[ELF_STRINGS];
    writer->strings_at = elf_tag(writer->elf, DT_STRTAB);
    if (writer->extra_at - writer->strings_at > INT32_MAX)
        writer->strings_at = extra_add(writer, strings->data, strings->size);
}

/* Changes an entry for the image; false if the image goes without it. */
static bool adapt_entry(struct writer *writer, Elf64_Dyn *entry, size_t *needed) {
    const char *name = NULL;
    switch (entry->d_tag) {
    case DT_NEEDED:
        name = image_dependency_name(writer->module->needed[(*needed)++]);
        entry->d_un.d_val = name ? add_string(writer, name) : 0;
        return name != NULL;
    case DT_STRTAB:
        entry->d_un.d_ptr = writer->strings_at;
        return true;
    case DT_RELASZ:
        if (writer->image->defers)
            entry->d_un.d_val = writer->image->kept.count * sizeof(Elf64_Rela);
        return true;
    case DT_PLTRELSZ:
        if (writer->image->defers)
            entry->d_un.d_val = writer->image->kept_plt.count * sizeof(Elf64_Rela);
        return true;
    case DT_RELACOUNT:
        return !writer->image->defers;
    case DT_FLAGS_1:
        entry->d_un.d_val &= ~(uint64_t)(DF_1_NODELETE | DF_1_PIE | DF_1_INITFIRST);
        return true;
    case DT_SONAME: /* glibc would give this instance to whoever asks for the name */
    case DT_RPATH:
    case DT_RUNPATH:
    case DT_INIT:
    case DT_FINI:
    case DT_PREINIT_ARRAY:
    case DT_INIT_ARRAY:
    case DT_FINI_ARRAY:
        return false;
    default:
        return true;
    }
}

static void write_dynamic(struct writer *writer) {
    const struct elf *elf = writer->elf;
    Elf64_Dyn *entries = calloc(elf->dynamic_count + 1, sizeof *entries);
    if (!entries) {
        writer->patcher->error = ENOMEM;
        return;
    }
    for (size_t i = 0, kept = 0, needed = 0; i < elf->dynamic_count; i++) {
        Elf64_Dyn entry = elf->dynamic[i];
        if (adapt_entry(writer, &entry, &needed))
            entries[kept++] = entry;
    }
    replace(writer, elf->dynamic, entries, elf->dynamic_count * sizeof *entries);
    free(entries);
}

/* Renames the libraries in the version needs as DT_NEEDED has them, since glibc finds the library
 * that a version belongs to by name, among all that are loaded. */
static void write_version_files(struct writer *writer) {
    const struct elf *elf = writer->elf;
    for (const Elf64_Verneed *need = NULL; (need = elf_next_need(elf, need));) {
        const char *file = elf_string(elf, need->vn_file);
        const struct module *dependency = module_dependency(writer->module, file);
        if (!dependency)
            continue; /* one of glibc's own, as versions_check has made sure */
        const char *name = image_dependency_name(dependency);
        if (!name && strcmp(file, dependency->shared->name) == 0)
            continue;
        Elf64_Word offset = add_string(writer, name ? name : dependency->shared->path);
        replace(writer, &need->vn_file, &offset, sizeof offset);
    }
}

static void write_extra_segment(struct writer *writer, Elf64_Ehdr *header) {
    static const unsigned char padding[8];
    header->e_phnum = (Elf64_Half)image_segment_count(writer->elf);
    Elf64_Phdr *table = calloc(header->e_phnum, sizeof *table);
    if (!table) {
        writer->patcher->error = ENOMEM;
        return;
    }
    extra_add(writer, padding, -writer->extra_size % sizeof padding);
    size_t size = header->e_phnum * sizeof *table;
    uint64_t table_at = writer->extra_at + writer->extra_size;
    uint64_t end = table_at + (writer->image->without_code ? 2 * size : size);
    struct extra_segment layout = {writer->extra_at, table_at, end,
                                   writer->bindings.hooks.count || writer->image->spare};
    image_true_segments(table, writer->elf, layout);
    header->e_phoff = extra_add(writer, table, size);
    if (writer->image->without_code) {
        image_loading_segments(table, writer->image);
        header->e_phoff = extra_add(writer, table, size);
    }
    put(writer, writer->extra_at, writer->extra, writer->extra_size);
    free(table);
}

static void write_headers(struct writer *writer) {
    const struct elf *elf = writer->elf;
    Elf64_Ehdr header = *elf->header;
    /* With section headers, gdb takes the image for a module of its own and its breakpoints corrupt
     * code. They stay under valgrind, which reads its symbols from the image. */
    if (!running_on_valgrind())
        header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    if (writer->extra_size || writer->image->without_code || !elf_segment(elf, PT_GNU_STACK))
        write_extra_segment(writer, &header);
    else if (header.e_phoff != sizeof header)
        replace(writer, elf->segments, elf->segments, elf->segment_count * sizeof(Elf64_Phdr));
    put(writer, 0, &header, sizeof header);
}

static uint64_t extra_address(const struct elf *elf) {
    uint64_t size = contents_size(elf);
    return page_up(elf->memory_end > size ? elf->memory_end : size);
}

berth_status image_write(struct image *image, const struct link_job *job) {
    const struct elf *elf = module_elf(image->module);
    struct patcher patcher;
    patcher_begin(&patcher, elf, image->file.number);
    struct writer writer = {image, image->module, elf, .extra_at = extra_address(elf),
                            .patcher = &patcher};
    image->defers = may_defer_relocations(image, job);
    copy_contents(&writer);
    bool whole = bindings_write(&writer.bindings, &patcher, image->module, job, writer.extra_at);
    image->redirects = writer.bindings.redirects;
    if (!whole || (image->defers && !relocations_split(image, &patcher, job)))
        patcher.error = ENOMEM;
    image->own_symbols = writer.bindings.changes_definitions;
    image->traits = writer.bindings.traits;
    image->thunks = writer.bindings.all_hooks ? writer.extra_at : 0;
    add_thunks(&writer);
    add_spare_code(&writer, job);
    place_strings(&writer);
    write_dynamic(&writer);
    write_version_files(&writer);
    write_headers(&writer);
    list_free(&writer.bindings.hooks);
    free(writer.extra);
    errno = patcher.error;
    return patcher.error ? fail_system("cannot write an image of %s", module_path(image->module))
                         : BERTH_OK;
}
