/* Makes, starts and reuses the copies of libc. The dynamic linker has each copy on its list, but
 * berth maps the template there, fills in the data and runs libc's initialization itself. The
 * template is made once, for the process's first contained context. */
#include "copy.h"

#include "arch/system_calls.h"
#include "base/error.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "base/memory_file.h"
#include "check.h"
#include "contain/heap/addresses.h"
#include "contain/heap/mappings.h"
#include "contain/heap/spans.h"
#include "contain/kernel/gates.h"
#include "context/context.h"
#include "context/resource.h"
#include "elf/file.h"
#include "elf/gnu_hash.h"
#include "elf/symbols.h"
#include "glibc/abandoning.h"
#include "glibc/libc_locals.h"
#include "glibc/second_libc.h"
#include "glibc/shelter.h"
#include "image/code_pages.h"
#include "image/image.h"
#include "image/link.h"
#include "image/module.h"
#include "image/set_cache.h"
#include "image/set_files.h"
#include "machine.h"
#include "object/initializers.h"
#include "template.h"

#include <dlfcn.h>
#include <elf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_IDLE = 4
};

struct copy {
    struct module module;
    struct image_set *set;
    bool is_used;
};

static struct libc_template template LARGE;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_ready;
static atomic_uint copies_in_use;
static atomic_uint idle_collections;
static struct list idle; /* copies kept for reuse, since linking is most of their cost */

static struct libc_cells *cells_of(const struct module *libc) {
    return (struct libc_cells *)(libc->base + template.cells);
}

struct libc_cells *libc_cells(const struct context *context) {
    return cells_of(context->libc);
}

/* __libc_single_threaded is left to the host's libc, which knows of all threads, so that C++ counts
 * its references as cheaply as under dlopen. For an IFUNC the host's resolver chooses, and the copy
 * has that function at the same offset. */
void *libc_symbol(const struct module *libc, const char *name, const char *version) {
    const Elf64_Sym *symbol = elf_find(template.elf, name, version);
    if (!symbol)
        return strcmp(name, "__libc_stack_end") == 0 ? &cells_of(libc)->stack_end : NULL;
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    uint32_t entry = template.entries[symbol - elf_symbol(template.elf, 0)];
    if (type == STT_TLS || symbol->st_shndx == SHN_ABS ||
        (type == STT_OBJECT && strcmp(name, "__libc_single_threaded") == 0))
        return NULL;
    if (type != STT_GNU_IFUNC)
        return (void *)(libc->base + (entry ? entry : symbol->st_value));
    uintptr_t chosen = (uintptr_t)resolver_call(template.hosts + symbol->st_value);
    return (void *)(chosen - template.hosts < template.data ? chosen - template.hosts + libc->base
                                                            : chosen);
}

void *libc_variable_of(const struct context *context, const char *name) {
    const struct module *executable = context->modules.executable;
    const Elf64_Sym *own = executable ? elf_find(module_elf(executable), name, NULL) : NULL;
    return own ? (void *)(executable->base + own->st_value)
               : libc_symbol(context->libc, name, NULL);
}

void libc_bind_to(const struct context *context, const struct module *executable) {
    size_t position = 0;
    for (const Elf64_Rela *each; (each = elf_next_reference(template.elf, &position));) {
        const Elf64_Sym *symbol = elf_symbol(template.elf, ELF64_R_SYM(each->r_info));
        const Elf64_Sym *own =
            ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx
                ? elf_find(module_elf(executable), elf_symbol_name(template.elf, symbol), NULL)
                : NULL;
        if (own)
            *(uintptr_t *)(context->libc->base + each->r_offset) =
                executable->base + own->st_value + (uintptr_t)each->r_addend;
    }
}

/* Writes the template to a new file if its descriptor has been closed, by a program or by
 * libc_drop_idle. berth still has the old file mapped. */
static berth_status reopen_template(void) {
    if (kept_file_is_open(&template.file))
        return BERTH_OK;
    kept_file_close(&template.file);
    berth_status status = code_file_create(&template.file, "libc", template.end);
    if (!status &&
        !write_fully(template.file.number, template.bytes, template.end, 0, UINT64_MAX)) {
        status = fail_system("cannot write a copy of libc");
        kept_file_close(&template.file);
    }
    return status;
}

/* Maps fresh anonymous memory over a copy's data. The dynamic section lies among the data, and is
 * kept as the dynamic linker has left it. */
static bool map_data(uintptr_t base) {
    Elf64_Dyn dynamic[DYNAMIC_ENTRIES];
    if (!copy_checked(dynamic, (void *)(base + template.dynamic), sizeof dynamic) ||
        mmap((void *)(base + template.data), template.code - template.data, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return false;
    memcpy((void *)(base + template.dynamic), dynamic, sizeof dynamic);
    return true;
}

/* glibc links an outline, a file with only the parts that it reads. This then maps the template in
 * the outline's place. */
static bool map_template(uintptr_t base) {
    const int code = PROT_READ | PROT_EXEC;
    return mmap((void *)base, template.data, code, MAP_PRIVATE | MAP_FIXED, template.file.number,
                0) != MAP_FAILED &&
           mmap((void *)(base + template.code), template.end - template.code, code,
                MAP_PRIVATE | MAP_FIXED, template.file.number,
                (off_t) template.code) != MAP_FAILED &&
           map_data(base);
}

static void free_copy(struct copy *copy) {
    if (copy->set) {
        image_set_close(copy->set);
        image_set_release(copy->set);
    }
    free(copy);
}

static berth_status make_copy(struct copy **out) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)(void *)template.bytes;
    const struct span parts[] = {
        {0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr)},
        {elf_tag(template.elf, DT_GNU_HASH), elf_tag(template.elf, DT_GNU_HASH) + GNU_HASH_HEAD},
        {template.dynamic, template.dynamic + DYNAMIC_ENTRIES * sizeof(Elf64_Dyn)}};
    struct copy *copy = calloc(1, sizeof *copy);
    if (!copy)
        return fail_memory();
    berth_status status = reopen_template();
    status = status
                 ? status
                 : link_outline(&(struct outline){template.bytes, template.end, parts, COUNT(parts),
                                                  template.object->real_path, map_template},
                                &copy->set);
    if (status) {
        free_copy(copy);
        return status;
    }
    copy->module.name = "libc.so.6";
    copy->module.base = copy->set->images[0].base;
    *out = copy;
    return BERTH_OK;
}

/* Pages that are zero already are not written, and so take no memory. */
static void clear(char *start, const char *end) {
    static const char zeros[512];
    for (size_t size = 0; start < end; start += size) {
        size = sizeof zeros - (uintptr_t)start % sizeof zeros;
        size = size < (size_t)(end - start) ? size : (size_t)(end - start);
        if (memcmp(start, zeros, size) != 0)
            memset(start, 0, size);
    }
}

/* dladdr1 and dladdr take the dynamic linker's lock, and a thread can be stopped anywhere in a
 * copy. So a copy calls the host's, in which no thread is stopped. */
static int find_address_with(const void *address, Dl_info *info, void **extra, int flags) {
    probe_stack();
    probe_write(info);
    return dladdr1(address, info, extra, flags);
}

static int find_address(const void *address, Dl_info *info) {
    return find_address_with(address, info, NULL, 0);
}

/* Gives a copy its first data: the template's, relocated to the copy's address, and its cells. */
static void fill_data(struct module *libc) {
    char *base = (char *)libc->base;
    uint64_t after = template.dynamic + DYNAMIC_ENTRIES * sizeof(Elf64_Dyn);
    memcpy(base + template.data, template.bytes + template.data, template.dynamic - template.data);
    memcpy(base + after, template.bytes + after, template.data_end - after);
    for (size_t i = 0; i < template.relative.count; i++)
        *(uintptr_t *)(void *)(base + (uintptr_t) template.relative.items[i]) += libc->base;
    struct libc_cells *cells = cells_of(libc);
    *cells = (struct libc_cells){libc, .linker = template.linker};
    if (template.table_word)
        cells->linker.words[template.table_word] = (uintptr_t)&cells->linker.functions;
    cells->linker.functions.address = find_address;
    cells->linker.functions.address_with = find_address_with;
    cells->linker.functions.own_open = (uintptr_t)libc_symbol(libc, "dlopen", NULL);
    cells->linker.functions.own_symbol = (uintptr_t)libc_symbol(libc, "dlsym", NULL);
    cells->linker.functions.own_versioned_symbol = (uintptr_t)libc_symbol(libc, "dlvsym", NULL);
    cells->linker.functions.own_close = (uintptr_t)libc_symbol(libc, "dlclose", NULL);
}

static void *export_of(const struct module *libc, const char *name) {
    const Elf64_Sym *symbol = elf_find(template.elf, name, NULL);
    return symbol ? (void *)(libc->base + symbol->st_value) : NULL;
}

/* Fills in a copy's data and runs libc's initialization. False if libc lacks an export for that.
 * The few system calls meanwhile go through a gate that lets all pass, so no context is needed. */
static bool start_copy(struct module *libc) {
    static const char *const names[] = {LIBC_START_NAMES};
    static struct gate open_gate = {pass_system_call};
    void *exports[COUNT(names)];
    for (size_t i = 0; i < COUNT(names); i++)
        if (!(exports[i] = export_of(libc, names[i])))
            return false;
    fill_data(libc);
    open_gate.passes = gate_passes(GATES_OPEN);
    cells_of(libc)->gate = &open_gate;
    struct libc_locals *before = libc_locals_enter(&(struct libc_locals){0}, libc, libc->base);
    for (size_t i = 0; i < template.resolvers.count; i++)
        resolver_call(libc->base + (uintptr_t) template.resolvers.items[i]);
    const struct function_array *constructors = &template.object->initializers.constructors;
    second_libc_start(&(struct libc_start){
        (void (*)(bool))as_function(exports[0]), as_function(exports[1]), exports[2], exports[3],
        (void *)(libc->base + constructors->address), constructors->count});
    libc_locals_switch(before);
    return true;
}

/* Zeroes the bss of a copy that has been used. fill_data overwrites the rest of its data. */
static void zero_bss(struct module *libc) {
    mprotect((void *)(libc->base + template.data), template.code - template.data,
             PROT_READ | PROT_WRITE);
    clear((char *)libc->base + template.data_end, (char *)libc->base + template.cells);
}

static berth_status make_template(void *unused) {
    struct copy *copy = NULL;
    (void)unused;
    berth_status status = template_make(&template);
    status = status ? status : make_copy(&copy);
    if (!status && !start_copy(&copy->module))
        status = template_mismatch("libc is not started as expected");
    status = status ? status : template_check(&template, &copy->module, cells_of(&copy->module));
    if (copy)
        copy->is_used = true;
    if (copy && (status || !locked_push(&idle, copy)))
        free_copy(copy);
    if (status)
        template_free(&template);
    return status;
}

berth_status libc_prepare(void) {
    if (is_ready)
        return BERTH_OK;
    mutex_lock_against_forks(&one_at_a_time);
    berth_status status = is_ready ? BERTH_OK : call_sheltered(make_template, NULL);
    is_ready = !status;
    mutex_unlock_for_forks(&one_at_a_time);
    return status;
}

static berth_status take_copy(void *out) {
    idle_collections = 0;
    if (locked_pop(&idle, out))
        return BERTH_OK;
    mutex_lock_against_forks(&one_at_a_time);
    berth_status status = make_copy(out);
    mutex_unlock_for_forks(&one_at_a_time);
    return status;
}

berth_status libc_begin(struct context *context, uintptr_t heap) {
    struct copy *copy = (struct copy *)context->libc;
    berth_status status = copy ? BERTH_OK : call_sheltered(take_copy, &copy);
    if (status)
        return status;
    copies_in_use += !context->libc;
    struct module *libc = context->libc = &copy->module;
    libc->context = context;
    context->libc_size = template.end;
    if (copy->is_used)
        zero_bss(libc);
    copy->is_used = true;
    start_copy(libc);
    cells_of(libc)->heap_granule = heap >> granule_bits();
    cells_of(libc)->gate = &gates_of(context)->of_libc.gate;
    return mappings_add_module(context, libc->base + template.data, libc->base + template.code,
                               PROT_READ | PROT_WRITE)
               ? BERTH_OK
               : fail_memory();
}

/* Keeps the copy for a later context if it can. It cannot if the context has changed the mapping of
 * any page outside the data, or has locked or advised any, or if a checkpoint has saved them. */
static void release_copy(struct context *context) {
    struct copy *copy = (struct copy *)context->libc;
    if (!copy)
        return;
    bool is_intact = true;
    uintptr_t base = copy->module.base;
    FOR_EACH_PIECE (piece, &mappings_of(context)->spans, base, base + template.end)
        is_intact &= piece.start >= base + template.data && piece.end <= base + template.code &&
                     !(piece.marks & (ADVICE_MARKS | MARK_SAVED));
    context->output = NULL;
    context->libc = NULL;
    lock();
    bool is_kept = is_intact && !(context->runtime->flags & BERTH_RUNTIME_NO_CACHE) &&
                   idle.count < MOST_IDLE && list_push(&idle, copy);
    unlock();
    if (!is_kept)
        free_copy(copy);
    if (--copies_in_use == 0 && (context->runtime->flags & BERTH_RUNTIME_NO_CACHE))
        libc_drop_idle();
}

void libc_drop_idle(void) {
    for (void *copy; locked_pop(&idle, &copy);)
        free_copy(copy);
    if (!is_ready || copies_in_use)
        return;
    mutex_lock_against_forks(&one_at_a_time);
    if (!copies_in_use)
        kept_file_close(&template.file);
    mutex_unlock_for_forks(&one_at_a_time);
}

void libc_age_idle(unsigned collections) {
    if (++idle_collections > collections)
        libc_drop_idle();
}

/* For a reset. A checkpoint may have made the copy's data a mapping of its file, so the data gets
 * anonymous memory again. */
static void renew_pages(struct context *context) {
    uintptr_t base = context->libc->base;
    unsigned marks = 0;
    FOR_EACH_PIECE (piece, &mappings_of(context)->spans, base, base + template.end)
        marks |= piece.marks;
    if (marks & MARK_SAVED)
        map_data(base);
}

const struct resource libc_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                       .free = release_copy, .reset = renew_pages};
