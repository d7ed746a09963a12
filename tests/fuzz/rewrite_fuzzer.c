/* The rewriter: an image of any accepted file names its dependencies, hides what glibc must not
 * see, and differs from the file in nothing else. It is never linked. */
#include "arch/pages.h"
#include "base/memory_file.h"
#include "elf/headers.h"
#include "elf/symbols.h"
#include "fuzz.h"
#include "image/code_pages.h"
#include "image/hook.h"
#include "image/rewrite.h"
#include "runtime/wiring.h"

#include <sys/stat.h>

#define DEPENDENCY "/dependency"

struct written {
    int file;
    Elf64_Phdr segments[1024];
    size_t count;
};

static void read_at(int file, uint64_t offset, void *out, size_t size) {
    require(pread(file, out, size, (off_t)offset) == (ssize_t)size);
}

static void read_memory(const struct written *image, uint64_t address, void *out, size_t size) {
    const Elf64_Phdr *load = image->segments;
    while (load->p_type != PT_LOAD || address - load->p_vaddr >= load->p_filesz)
        require(++load < image->segments + image->count);
    read_at(image->file, address - load->p_vaddr + load->p_offset, out, size);
}

/* A page beyond the end of the file would raise SIGBUS. */
static void read_segments(struct written *image) {
    Elf64_Ehdr header;
    struct stat status;
    read_at(image->file, 0, &header, sizeof header);
    image->count = header.e_phnum;
    require(image->count <= COUNT(image->segments) && fstat(image->file, &status) == 0);
    read_at(image->file, header.e_phoff, image->segments, image->count * sizeof(Elf64_Phdr));
    for (const Elf64_Phdr *load = image->segments; load < image->segments + image->count; load++)
        require(load->p_type != PT_LOAD ||
                page_up(load->p_offset + load->p_filesz) <= page_up((uint64_t)status.st_size));
}

static Elf64_Dyn entry_at(const struct written *image, const struct elf *elf, size_t index) {
    Elf64_Dyn entry;
    require(index <= elf->dynamic_count);
    read_memory(image, elf_segment(elf, PT_DYNAMIC)->p_vaddr + index * sizeof entry, &entry,
                sizeof entry);
    return entry;
}

static void check_dynamic(const struct written *image, const struct elf *elf) {
    uint64_t strings = 0;
    size_t needed = 0;
    Elf64_Dyn entry;
    for (size_t i = 0; (entry = entry_at(image, elf, i)).d_tag != DT_NULL; i++)
        strings = entry.d_tag == DT_STRTAB ? entry.d_un.d_ptr : strings;
    for (size_t i = 0; (entry = entry_at(image, elf, i)).d_tag != DT_NULL; i++) {
        char name[sizeof DEPENDENCY];
        require(entry.d_tag != DT_SONAME && entry.d_tag != DT_INIT && entry.d_tag != DT_FINI &&
                entry.d_tag != DT_INIT_ARRAY && entry.d_tag != DT_FINI_ARRAY);
        require(entry.d_tag != DT_FLAGS_1 || !(entry.d_un.d_val & DF_1_NODELETE));
        if (entry.d_tag != DT_NEEDED)
            continue;
        read_memory(image, strings + entry.d_un.d_val, name, sizeof name);
        require(memcmp(name, DEPENDENCY, sizeof name) == 0);
        needed++;
    }
    require(needed == elf->needed_count);
}

static void check_symbols(const struct written *image, const struct elf *elf) {
    for (size_t i = 1; i < elf->symbol_count; i++) {
        Elf64_Sym symbol;
        read_memory(image, elf_tag(elf, DT_SYMTAB) + i * sizeof symbol, &symbol, sizeof symbol);
        require(symbol.st_name == elf_symbol(elf, i)->st_name);
        require(symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) != STB_GNU_UNIQUE);
    }
}

static void undo(unsigned char *copy, const struct elf *elf, const void *part, size_t size) {
    if (part)
        memcpy(copy + elf_offset_of(elf, part), part, size);
}

/* Of an image without code, the pages that will not be mapped over. */
static void check_contents(const struct image *image, const struct elf *elf) {
    unsigned char *copy = calloc(1, elf->size);
    require(copy && pread(image->file.number, copy, elf->size, 0) > 0);
    undo(copy, elf, elf->header, sizeof *elf->header);
    undo(copy, elf, elf->dynamic, elf->dynamic_count * sizeof *elf->dynamic);
    for (size_t kind = 0; kind < ELF_TABLE_KINDS; kind++)
        if (kind == ELF_SYMBOLS || kind == ELF_VERNEED ||
            (image->without_code && (kind == ELF_RELA || kind == ELF_PLT_RELA)))
            undo(copy, elf, elf->tables[kind].data, elf->tables[kind].size);
    for (const Elf64_Phdr *load = elf->segments; load < elf->segments + elf->segment_count;
         load++) {
        if (load->p_type != PT_LOAD || !load->p_filesz)
            continue;
        uint64_t size = load->p_filesz;
        struct span gap = image->without_code ? shareable_pages(elf, load) : (struct span){0};
        if (gap.start < gap.end)
            size = gap.start > load->p_vaddr ? gap.start - load->p_vaddr : 0;
        require(memcmp(copy + load->p_offset, elf->bytes + load->p_offset, size) == 0);
    }
    free(copy);
}

static void rewrite(struct object *object, bool without_code) {
    static struct module *needed[ELF_MAX_NEEDED];
    static struct written written;
    struct module dependency = {.object = object, .image = &(struct image){.name = DEPENDENCY}};
    struct module module = {
        .object = object, .needed = needed, .needed_count = object->elf.needed_count};
    struct image image = {.module = &module, .without_code = without_code};
    struct link_job job = {.scope = {(void *[]){&module, &dependency}, 2, 2}};
    for (size_t i = 0; i < module.needed_count; i++)
        needed[i] = &dependency;
    module.image = &image;
    written.file = image.file.number = memory_file_create("image");
    require(image_write(&image, &job) == BERTH_OK);
    read_segments(&written);
    check_dynamic(&written, &object->elf);
    check_symbols(&written, &object->elf);
    check_contents(&image, &object->elf);
    list_free(&image.kept);
    list_free(&image.kept_plt);
    close(written.file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct object object = {.path = "input", .real_path = "input", .size = size};
    char reason[ELF_REASON_SIZE];
    if (elf_read(&object.elf, data, size, reason) != ELF_USABLE || !object.elf.dynamic)
        return 0;
    count_accepted();
    wire_process();
    require(hooks_prepare(false));
    rewrite(&object, false);
    if (!object.elf.linker_needs_code)
        rewrite(&object, true);
    return 0;
}
