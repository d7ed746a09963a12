/* Lays an outline out as one loadable segment: the headers, the version records, the dynamic
 * section and the strings. Being valid ELF, it is read back by the same code as a real file. */
#include "outline.h"

#include "arch/pages.h"
#include "file.h"
#include "symbols.h"

#include <string.h>

enum {
    SEGMENTS = 4,
    MOST_ENTRIES = 128
};

/* The strings are collected in the upper half of `out`, and moved down behind the rest at the
 * end. */
struct writer {
    const struct elf *elf;
    unsigned char *out;
    size_t size;
    size_t strings_size;
    bool overflows;
    Elf64_Dyn entries[MOST_ENTRIES];
    size_t entry_count;
};

static size_t add(struct writer *writer, const void *bytes, size_t size) {
    if ((writer->overflows |= writer->size + size > LARGEST_OUTLINE / 2))
        return 0;
    memcpy(writer->out + writer->size, bytes, size);
    return (writer->size += size) - size;
}

static Elf64_Word add_string(struct writer *writer, const char *string) {
    size_t size = strlen(string) + 1;
    if ((writer->overflows |= writer->strings_size + size > LARGEST_OUTLINE / 2))
        return 0;
    memcpy(writer->out + LARGEST_OUTLINE / 2 + writer->strings_size, string, size);
    return (Elf64_Word)((writer->strings_size += size) - size);
}

static Elf64_Word copy_string(struct writer *writer, uint64_t offset) {
    return add_string(writer, elf_string(writer->elf, offset));
}

static void add_entry(struct writer *writer, int64_t tag, uint64_t value) {
    if (!(writer->overflows |= writer->entry_count == MOST_ENTRIES))
        writer->entries[writer->entry_count++] = (Elf64_Dyn){tag, {value}};
}

static void add_need(struct writer *writer, const Elf64_Verneed *need) {
    Elf64_Half count = 0;
    for (const Elf64_Vernaux *each = NULL; (each = elf_next_version(need, each));)
        count++;
    Elf64_Word size = (Elf64_Word)(sizeof *need + count * sizeof(Elf64_Vernaux));
    add(writer,
        &(Elf64_Verneed){need->vn_version, count, copy_string(writer, need->vn_file), sizeof *need,
                         need->vn_next ? size : 0},
        sizeof *need);
    for (const Elf64_Vernaux *each = NULL; (each = elf_next_version(need, each));)
        add(writer,
            &(Elf64_Vernaux){each->vna_hash, each->vna_flags, each->vna_other,
                             copy_string(writer, each->vna_name),
                             each->vna_next ? sizeof *each : 0},
            sizeof *each);
}

static void add_definition(struct writer *writer, const Elf64_Verdef *definition) {
    const Elf64_Verdaux *name = (const void *)((const char *)definition + definition->vd_aux);
    Elf64_Verdef copy = *definition;
    copy.vd_cnt = 1;
    copy.vd_aux = sizeof copy;
    copy.vd_next = copy.vd_next ? sizeof copy + sizeof *name : 0;
    add(writer, &copy, sizeof copy);
    add(writer, &(Elf64_Verdaux){copy_string(writer, name->vda_name), 0}, sizeof *name);
}

static void add_versions(struct writer *writer) {
    const struct elf *elf = writer->elf;
    if (elf->tables[ELF_VERNEED].data)
        add_entry(writer, DT_VERNEED, writer->size);
    for (const Elf64_Verneed *need = NULL; (need = elf_next_need(elf, need));)
        add_need(writer, need);
    if (elf->tables[ELF_VERDEF].data)
        add_entry(writer, DT_VERDEF, writer->size);
    for (const Elf64_Verdef *each = elf->tables[ELF_VERDEF].data; each;
         each = each->vd_next ? (const void *)((const char *)each + each->vd_next) : NULL)
        add_definition(writer, each);
    add(writer, &(uint64_t){0}, -writer->size % sizeof(uint64_t));
}

static void add_names(struct writer *writer) {
    for (const Elf64_Dyn *each = writer->elf->dynamic; each->d_tag != DT_NULL; each++) {
        int64_t tag = each->d_tag;
        if (tag == DT_NEEDED || tag == DT_SONAME || tag == DT_RPATH || tag == DT_RUNPATH)
            add_entry(writer, tag, copy_string(writer, each->d_un.d_val));
        else if (tag == DT_VERNEEDNUM || tag == DT_VERDEFNUM || tag == DT_VERSYM)
            add_entry(writer, tag, tag == DT_VERSYM ? sizeof(Elf64_Ehdr) : each->d_un.d_val);
    }
    add_entry(writer, DT_FLAGS_1, writer->elf->executable ? DF_1_PIE : 0);
}

static Elf64_Phdr segment(uint32_t type, uint64_t start, uint64_t size) {
    return (Elf64_Phdr){type, PF_R | (type == PT_LOAD ? PF_X : 0), start, start, start, size,
                        size, type == PT_LOAD ? page_size() : 1};
}

static void write_headers(const struct writer *writer, uint64_t dynamic, uint64_t interpreter) {
    const struct elf *elf = writer->elf;
    const Elf64_Phdr *tls = elf_segment(elf, PT_TLS);
    Elf64_Ehdr header = *elf->header;
    Elf64_Phdr segments[SEGMENTS] = {segment(PT_LOAD, 0, writer->size + writer->strings_size),
                                     segment(PT_DYNAMIC, dynamic, writer->size - dynamic)};
    if (tls)
        segments[2] = (Elf64_Phdr){PT_TLS, PF_R, .p_memsz = tls->p_memsz, .p_align = tls->p_align};
    if (elf->interpreter)
        segments[3] = segment(PT_INTERP, writer->size + interpreter, strlen(elf->interpreter) + 1);
    header.e_entry = header.e_phoff = sizeof header;
    header.e_phnum = SEGMENTS;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(mempcpy(writer->out, &header, sizeof header), segments, sizeof segments);
}

size_t elf_write_outline(const struct elf *elf, unsigned char out[LARGEST_OUTLINE]) {
    struct writer writer = {elf, out, sizeof(Elf64_Ehdr) + SEGMENTS * sizeof(Elf64_Phdr)};
    if (!elf->dynamic)
        return 0;
    uint64_t interpreter = add_string(&writer, elf->interpreter ? elf->interpreter : "");
    add_names(&writer);
    add_versions(&writer);
    add_entry(&writer, DT_STRSZ, writer.strings_size);
    add_entry(&writer, DT_STRTAB, writer.size + (writer.entry_count + 2) * sizeof(Elf64_Dyn));
    add_entry(&writer, DT_NULL, 0);
    uint64_t dynamic = add(&writer, writer.entries, writer.entry_count * sizeof(Elf64_Dyn));
    if (writer.overflows)
        return 0;
    memmove(out + writer.size, out + LARGEST_OUTLINE / 2, writer.strings_size);
    write_headers(&writer, dynamic, interpreter);
    return writer.size + writer.strings_size;
}
