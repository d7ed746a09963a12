/* Builds the template. It copies libc's segments into a memory file, diverts the system calls, and
 * has entries.c, unwinding.c and relocation.c do their parts. Last it writes new ELF headers, which
 * leave the dynamic linker nothing to do. */
#include "template.h"

#include "arch/pages.h"
#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/memory_file.h"
#include "contain/kernel/time_calls.h"
#include "copy.h"
#include "elf/file.h"
#include "elf/functions.h"
#include "entries.h"
#include "glibc/libc_locals.h"
#include "glibc/libraries.h"
#include "glibc/second_libc.h"
#include "image/set_files.h"
#include "machine.h"
#include "object/object.h"
#include "relocation.h"
#include "unwinding.h"

#include <dlfcn.h>
#include <elf.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

berth_status template_mismatch(const char *what) {
    return fail(BERTH_SYSTEM, "a context cannot be contained: in glibc %s, %s",
                gnu_get_libc_version(), what);
}

/* Reads libc's file, since only that has the first values of libc's variables. It must be the file
 * that the host runs, so its first page, which has the build id, is compared with the host's. */
static berth_status read_file(struct libc_template *template) {
    struct link_map *map = NULL;
    struct object_result result = {0};
    if (!libc_handle() || dlinfo(libc_handle(), RTLD_DI_LINKMAP, &map) != 0)
        return fail_memory();
    template->hosts = map->l_addr;
    berth_status status = object_read(map->l_name, SNAPSHOT_NO, &result);
    if (status)
        return status;
    const struct elf *elf = (template->object = result.object) ? &result.object->elf : NULL;
    if (!(template->elf = elf) || memcmp(elf->bytes, (void *)map->l_addr, SMALLEST_PAGE) != 0)
        return fail(BERTH_SYSTEM,
                    "a context cannot be contained: %s has been replaced or removed since this "
                    "process started",
                    map->l_name);
    return BERTH_OK;
}

/* The template has libc's segments, and behind them the cells, berth's code and an unwind index. */
static berth_status plan_layout(struct libc_template *template, size_t sites) {
    enum {
        ROOM_FOR_HOOKS = 32 << 10
    };
    const struct elf *elf = template->elf;
    const struct unwind_index *index = elf_unwind_index(elf);
    const Elf64_Phdr *data = NULL;
    const Elf64_Phdr *locals = elf_segment(elf, PT_TLS);
    for (const Elf64_Phdr *load = elf->segments; load < elf->segments + elf->segment_count; load++)
        if (load->p_type == PT_LOAD && (load->p_flags & PF_W) && !data)
            data = load;
    if (!index || !data || data->p_vaddr + data->p_memsz != elf->memory_end || elf->memory_start ||
        !elf->tables[ELF_GNU_HASH].data)
        return template_mismatch("libc's segments are not as expected");
    if (!locals || !libc_locals_prepare(locals->p_memsz))
        return template_mismatch("libc's thread-local variables are not as expected");
    if (!linker_settings_copy(&template->linker))
        return template_mismatch("the dynamic linker's settings cannot be found");
    void *quick = vdso_function(MACHINE_VDSO_PREFIX "clock_gettime");
    clock_reader *reader = time_calls_reader((clock_reader *)as_function(quick));
    linker_settings_replace(&template->linker, quick, as_address((any_function)reader));
    template->data = page_down(data->p_vaddr);
    template->data_end = data->p_vaddr + data->p_filesz;
    template->dynamic = elf_segment(elf, PT_DYNAMIC)->p_vaddr;
    template->cells = (elf->memory_end + 63) & ~(uint64_t)63;
    template->code = page_up(template->cells + sizeof(struct libc_cells));
    template->unwind_index = page_up(template->code + ROOM_FOR_HOOKS + sites * TRAMPOLINE_SIZE);
    template->end = page_up(template->unwind_index +
                            unwinding_size(index, (sites + MOST_REPLACED) * TRAMPOLINE_MARKS));
    return BERTH_OK;
}

/* Each segment goes to the offset that is its address. */
static berth_status fill_file(struct libc_template *template) {
    const struct elf *elf = template->elf;
    berth_status status = code_file_create(&template->file, "libc", template->end);
    for (const Elf64_Phdr *load = elf->segments;
         !status && load < elf->segments + elf->segment_count; load++)
        if (load->p_type == PT_LOAD &&
            !write_fully(template->file.number, elf->bytes + load->p_offset, load->p_filesz,
                         (off_t)load->p_vaddr, UINT64_MAX))
            status = fail_system("cannot write a copy of libc");
    void *bytes = status ? MAP_FAILED
                         : mmap(NULL, template->end, PROT_READ | PROT_WRITE, MAP_SHARED,
                                template->file.number, 0);
    template->bytes = bytes == MAP_FAILED ? NULL : bytes;
    return status || template->bytes ? status : fail_system("cannot map a copy of libc");
}

/* The dynamic linker is told of three segments, the symbols for dladdr, and the unwind tables. It
 * finds nothing to relocate, no thread-local data and no constructor. */
static void write_headers(struct libc_template *template) {
    const struct elf *elf = template->elf;
    const uint64_t data = template->data, code = template->code, index = template->unwind_index;
    const Elf64_Dyn dynamic[DYNAMIC_ENTRIES] = {{DT_SYMTAB, {elf_tag(elf, DT_SYMTAB)}},
                                                {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                                {DT_STRTAB, {elf_tag(elf, DT_STRTAB)}},
                                                {DT_STRSZ, {elf_tag(elf, DT_STRSZ)}},
                                                {DT_GNU_HASH, {elf_tag(elf, DT_GNU_HASH)}}};
    const uint64_t at = template->dynamic;
    const Elf64_Phdr segments[] = {
        {PT_LOAD, PF_R | PF_X, 0, 0, 0, data, data, page_size()},
        {PT_LOAD, PF_R | PF_W, data, data, data, code - data, code - data, page_size()},
        {PT_LOAD, PF_R | PF_X, code, code, code, template->end - code, template->end - code,
         page_size()},
        {PT_DYNAMIC, PF_R | PF_W, at, at, at, sizeof dynamic, sizeof dynamic, 8},
        {PT_GNU_EH_FRAME, PF_R, index, index, index, template->end - index, template->end - index,
         4},
        {PT_GNU_STACK, PF_R | PF_W}};
    Elf64_Ehdr *header = (Elf64_Ehdr *)(void *)template->bytes;
    header->e_phnum = COUNT(segments);
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    memcpy(template->bytes + header->e_phoff, segments, sizeof segments);
    memcpy(template->bytes + at, dynamic, sizeof dynamic);
}

static berth_status change_code(struct libc_template *template, const struct sites *sites) {
    struct code_writer writer = {
        template->bytes, template->code,
        malloc((sites->count + MOST_REPLACED) * TRAMPOLINE_MARKS * sizeof *writer.marks)};
    if (!writer.marks)
        return fail_memory();
    for (size_t i = 0; i < sites->count; i++)
        site_divert(&writer, &sites->items[i], template->cells + offsetof(struct libc_cells, gate));
    berth_status status = entries_replace(template, &writer);
    template->spare = writer.at;
    if (!status)
        unwinding_write(template->bytes, template->unwind_index, template->elf, &writer);
    free(writer.marks);
    return status;
}

berth_status template_make(struct libc_template *template) {
    *template = (struct libc_template){.file = NO_FILE};
    berth_status status = read_file(template);
    struct sites *sites = status ? NULL : elf_find_sites(template->elf);
    if (!sites)
        return status ? status : fail_memory();
    if (sites->misfit || !sites->count)
        status = template_mismatch("one of libc's system calls cannot be diverted");
    status = status ? status : plan_layout(template, sites->count);
    status = status ? status : fill_file(template);
    status = status ? status : change_code(template, sites);
    status = status ? status : template_relocate(template);
    if (!status) {
        write_headers(template);
        kept_file_close(&template->object->source);
    }
    free(sites);
    return status;
}

void template_free(struct libc_template *template) {
    if (template->bytes)
        munmap(template->bytes, template->end);
    if (template->object)
        object_free(template->object);
    kept_file_close(&template->file);
    list_free(&template->relative);
    list_free(&template->resolvers);
    free(template->entries);
    free(template->hooks);
}

void template_redirect(struct libc_template *template, uint64_t entry, any_function function) {
    struct code_writer writer = {template->bytes, template->spare};
    thunk_write_near(&writer, THUNK_ASIDE, as_address(function), template->cells);
    entry_redirect(&writer, entry, template->spare);
}
