/* Builds a minimal ELF file, with only a dynamic section. glibc looks symbols up in the module that
 * dlopen is given, and then in its dependencies. So to put the program ahead of a plugin, dlopen
 * has to be given an empty module that needs both. */
#include "scope_image.h"

#include "arch/pages.h"
#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/memory_file.h"
#include "image.h"
#include "machine.h"

#include <stdlib.h>
#include <string.h>

struct scope_file {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Sym null_symbol;
    Elf64_Dyn dynamic[]; /* followed by the strings */
};

enum {
    OTHER_ENTRIES = 5 /* DT_SONAME, DT_STRTAB, DT_STRSZ, DT_SYMTAB and DT_NULL */
};

static void fill_headers(struct scope_file *file, size_t dynamic_size, size_t size) {
    uint64_t dynamic = offsetof(struct scope_file, dynamic);
    file->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = MACHINE_ELF_CODE,
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(struct scope_file, segments),
        .e_ehsize = sizeof file->header,
        .e_phentsize = sizeof *file->segments,
        .e_phnum = COUNT(file->segments)};
    file->segments[0] = (Elf64_Phdr){PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size, page_size()};
    file->segments[1] = (Elf64_Phdr){PT_DYNAMIC, PF_R | PF_W,  dynamic,      dynamic,
                                     dynamic,    dynamic_size, dynamic_size, 8};
    file->segments[2] = (Elf64_Phdr){.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W};
}

static void fill_dynamic(struct scope_file *file, const struct list *needed, const char *soname,
                         size_t strings_at) {
    char *strings = (char *)file + strings_at;
    char *next = strings + 1;
    Elf64_Dyn *entry = file->dynamic;
    for (size_t i = 0; i < needed->count + (soname != NULL); i++) {
        *entry++ =
            (Elf64_Dyn){i < needed->count ? DT_NEEDED : DT_SONAME, {(uint64_t)(next - strings)}};
        next = stpcpy(next, i < needed->count ? needed->items[i] : soname) + 1;
    }
    *entry++ = (Elf64_Dyn){DT_STRTAB, {strings_at}};
    *entry++ = (Elf64_Dyn){DT_STRSZ, {(uint64_t)(next - strings)}};
    *entry = (Elf64_Dyn){DT_SYMTAB, {offsetof(struct scope_file, null_symbol)}};
}

berth_status image_write_empty(struct image *image, const struct list *needed, const char *soname) {
    size_t dynamic_size = (needed->count + OTHER_ENTRIES) * sizeof(Elf64_Dyn);
    size_t strings_at = sizeof(struct scope_file) + dynamic_size;
    size_t size = strings_at + 1 + (soname ? strlen(soname) + 1 : 0);
    for (size_t i = 0; i < needed->count; i++)
        size += strlen(needed->items[i]) + 1;
    struct scope_file *file = calloc(1, size);
    if (!file)
        return fail_memory();
    fill_headers(file, dynamic_size, size);
    fill_dynamic(file, needed, soname, strings_at);
    berth_status status = write_fully(image->file.number, file, size, 0, file_size_limit())
                              ? BERTH_OK
                              : fail_system("cannot write an image");
    free(file);
    return status;
}

berth_status image_write_scope(struct image *image, const struct link_job *job) {
    struct list needed = {0};
    if (!list_reserve(&needed, job->scope.count))
        return fail_memory();
    for (size_t i = 0; i < job->scope.count; i++)
        if (image_dependency_name(job->scope.items[i]))
            list_push(&needed, (void *)image_dependency_name(job->scope.items[i]));
    berth_status status = image_write_empty(image, &needed, NULL);
    list_free(&needed);
    return status;
}
