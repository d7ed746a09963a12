/* Works out from a job's relocations which blocks of TLS glibc may make static, and adds up their
 * sizes. A module's block can become static when any module refers to it by offset or by
 * descriptor. */
#include "tls_needs.h"

#include "arch/calls.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/string_set.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "image.h"
#include "machine.h"
#include "module.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The keys of variables outside all contexts that an earlier load has made static. Those stay so,
 * and later references to them take no more space. */
static struct string_set known_static;

struct reference {
    const char *name;
    const char *version;
    bool is_by_offset; /* a descriptor may leave the block dynamic */
};

static bool may_make_static(const struct elf *elf) {
    return elf->static_tls || elf->tls_descriptors;
}

/* Steps to the next relocation that may make a named variable static. */
static bool next_reference(const struct elf *elf, size_t *position, struct reference *out) {
    for (const Elf64_Rela *each;
         may_make_static(elf) && (each = elf_next_reference(elf, position));) {
        size_t index = ELF64_R_SYM(each->r_info);
        bool is_by_offset = ELF64_R_TYPE(each->r_info) == RELOCATION_TLS_OFFSET;
        if ((is_by_offset || ELF64_R_TYPE(each->r_info) == RELOCATION_TLS_DESCRIPTOR) &&
            ELF64_ST_BIND(elf_symbol(elf, index)->st_info) != STB_LOCAL) {
            *out = (struct reference){elf_symbol_name(elf, elf_symbol(elf, index)),
                                      elf_symbol_version(elf, index), is_by_offset};
            return true;
        }
    }
    return false;
}

/* The place of the first private module that defines it; the list's count if none does. */
static size_t place_of_definer(const struct list *modules, struct reference reference) {
    for (size_t i = 0; i < modules->count; i++) {
        const struct module *module = modules->items[i];
        if (module->sharing == BERTH_MODULE_PRIVATE &&
            module_defines(module, reference.name, reference.version))
            return i;
    }
    return modules->count;
}

/* A variable's key in `known_static`. It names the variable, and the places outside the context
 * where glibc looks before it comes to a private definition; it is empty if there are none. berth
 * cannot ask which of them has the variable, since dlsym would make the block dynamic for good. */
static struct text key_of(const struct link_job *job, struct reference reference) {
    struct text key = {0};
    size_t place = place_of_definer(&job->scope, reference);
    for (size_t i = 0; i < place; i++) {
        const struct module *module = job->scope.items[i];
        if (module->sharing == BERTH_MODULE_SHARED && !module->shared->global)
            text_add(&key, "%p ", (void *)module->shared);
    }
    bool in_glibc = reference.version && starts_with(reference.version, "GLIBC_");
    if (!in_glibc &&
        (place == job->scope.count || (job->host_first && host_symbol(reference.name, NULL))))
        text_add(&key, job->host_first ? "host first " : "host ");
    if (key.length)
        text_add(&key, "%s@%s", reference.name, reference.version ? reference.version : "");
    return key;
}

/* False if the reference may make a block static that is not the job's. */
static bool stays_within(const struct link_job *job, struct reference reference) {
    size_t place = place_of_definer(&job->scope, reference);
    if ((place < job->scope.count && !list_has(&job->fresh, job->scope.items[place])) ||
        place_of_definer(&job->unique_owners, reference) < job->unique_owners.count)
        return false;
    struct text key = key_of(job, reference);
    lock();
    bool stays = !key.failed && (!key.length || string_set_has(&known_static, key.data));
    unlock();
    free(key.data);
    return stays;
}

static bool is_self_contained(const struct link_job *job, const struct elf *elf) {
    struct reference reference;
    for (size_t position = 0; next_reference(elf, &position, &reference);)
        if (!stays_within(job, reference))
            return false;
    return true;
}

/* Records an outside variable as static. The lookup in the host is there to keep the library that
 * answers it from being unloaded, which would make the record false. */
static void note_static(const struct link_job *job, struct reference reference) {
    struct text key = key_of(job, reference);
    bool is_outside = key.length && !key.failed;
    if (is_outside)
        host_symbol(reference.name, reference.version);
    lock();
    bool is_kept = is_outside && string_set_add(&known_static, key.data) == key.data;
    unlock();
    if (!is_kept)
        free(key.data);
}

void job_note_static_tls(const struct link_job *job) {
    struct reference reference;
    for (size_t i = 0; i < job->fresh.count; i++)
        for (size_t position = 0;
             next_reference(module_elf(job->fresh.items[i]), &position, &reference);)
            if (reference.is_by_offset)
                note_static(job, reference);
}

static bool is_reached(const struct link_job *job, const struct module *module) {
    struct reference reference;
    if (may_make_static(module_elf(module)))
        return true;
    for (size_t i = 0; i < job->fresh.count; i++)
        for (size_t position = 0;
             next_reference(module_elf(job->fresh.items[i]), &position, &reference);)
            if (module_defines(module, reference.name, reference.version))
                return true;
    return false;
}

/* The module's block, if the job may make that static; otherwise NULL. */
static const Elf64_Phdr *block_of(const struct link_job *job, const struct module *module) {
    const Elf64_Phdr *tls = elf_segment(module_elf(module), PT_TLS);
    return tls && tls->p_memsz && is_reached(job, module) ? tls : NULL;
}

size_t job_tls_alignment(const struct link_job *job) {
    size_t alignment = 1;
    for (size_t i = 0; i < job->fresh.count; i++) {
        const Elf64_Phdr *block = block_of(job, job->fresh.items[i]);
        alignment = block && block->p_align > alignment ? block->p_align : alignment;
    }
    return alignment;
}

/* glibc aligns the top of static TLS before or after it adds a block's size. So all blocks but one
 * take at most their padded sizes, in whatever order they come. The bound has to be this tight, or
 * a plugin would not fit into the gap that its last version has left. */
static size_t total_size(const struct link_job *job) {
    size_t alignment = job_tls_alignment(job);
    size_t total = 0;
    size_t least_padding = alignment;
    for (size_t i = 0; i < job->fresh.count; i++) {
        const Elf64_Phdr *block = block_of(job, job->fresh.items[i]);
        if (!block)
            continue;
        size_t size = block->p_memsz + (block->p_align ? block->p_vaddr % block->p_align : 0);
        size_t padding = (alignment - size % alignment) % alignment;
        total += size + padding;
        least_padding = padding < least_padding ? padding : least_padding;
    }
    return total ? total - least_padding : 0;
}

size_t job_static_tls(const struct link_job *job) {
    bool takes_some = false;
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct elf *elf = module_elf(job->fresh.items[i]);
        if (!is_self_contained(job, elf))
            return 0;
        takes_some |= may_make_static(elf);
    }
    return takes_some ? total_size(job) : 0;
}

void job_list_tls_extents(const struct link_job *job, struct list *extents) {
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct module *module = job->fresh.items[i];
        size_t id = 0;
        if (block_of(job, module) && dlinfo(module->map, RTLD_DI_TLS_MODID, &id) == 0 && id)
            list_push(extents, (void *)static_tls_extent(thread_local_address(id, 0),
                                                         module_elf(module)->tls_size));
    }
}
