/* A module's block becomes static when any module refers to it by offset or by descriptor. */
#include "tls_needs.h"

#include "arch/calls.h"
#include "base/list.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "image.h"
#include "module.h"

#include <dlfcn.h>

static bool may_make_static(const struct elf *elf) {
    return elf->static_tls || elf->tls_descriptors;
}

/* glibc's own libraries have been static from the start. */
static bool stays_within(const struct link_job *job, const struct elf *elf, size_t index) {
    const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
    for (size_t i = 0; i < job->scope.count; i++) {
        const struct module *module = job->scope.items[i];
        if (module->sharing == BERTH_MODULE_SHARED && !module->shared->global)
            return false;
        if (module->sharing == BERTH_MODULE_PRIVATE && module_defines(module, name, NULL))
            return list_has(&job->fresh, module);
    }
    const char *version = elf_symbol_version(elf, index);
    return version && starts_with(version, "GLIBC_");
}

static bool is_self_contained(const struct link_job *job, const struct elf *elf) {
    for (size_t i = 1; i < elf->symbol_count; i++)
        if (ELF64_ST_TYPE(elf_symbol(elf, i)->st_info) == STT_TLS && elf_may_make_static(elf, i) &&
            !stays_within(job, elf, i))
            return false;
    return true;
}

/* Where alignment is at its worst. */
static size_t block_size(const struct elf *elf) {
    const Elf64_Phdr *tls = elf_segment(elf, PT_TLS);
    return tls && tls->p_memsz ? tls->p_memsz + tls->p_align - 1 : 0;
}

static bool is_reached(const struct link_job *job, const struct module *module) {
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct elf *elf = module_elf(job->fresh.items[i]);
        if (job->fresh.items[i] == module && may_make_static(elf))
            return true;
        for (size_t n = 1; may_make_static(elf) && n < elf->symbol_count; n++)
            if (ELF64_ST_TYPE(elf_symbol(elf, n)->st_info) == STT_TLS &&
                module_defines(module, elf_symbol_name(elf, elf_symbol(elf, n)), NULL))
                return true;
    }
    return false;
}

size_t job_static_tls(const struct link_job *job) {
    bool takes_some = false;
    size_t most = 0;
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct elf *elf = module_elf(job->fresh.items[i]);
        if (may_make_static(elf) && (job->host_first || !is_self_contained(job, elf)))
            return 0;
        takes_some |= may_make_static(elf);
    }
    for (size_t i = 0; takes_some && i < job->fresh.count; i++) {
        size_t size = block_size(module_elf(job->fresh.items[i]));
        most += size && is_reached(job, job->fresh.items[i]) ? size : 0;
    }
    return most;
}

void job_list_tls_extents(const struct link_job *job, struct list *extents) {
    for (size_t i = 0; i < job->fresh.count; i++) {
        const struct module *module = job->fresh.items[i];
        size_t id = 0;
        if (module_elf(module)->tls_size && is_reached(job, module) &&
            dlinfo(module->map, RTLD_DI_TLS_MODID, &id) == 0 && id)
            list_push(extents, (void *)static_tls_extent(thread_local_address(id, 0),
                                                         module_elf(module)->tls_size));
    }
}
