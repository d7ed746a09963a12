/* Once a module is linked, and before any of its code runs, replaces each of its system call
 * instructions with a jump to a trampoline. The trampolines lie in the image's spare room, and lead
 * to the context's gate for modules. */
#include "sites.h"

#include "arch/pages.h"
#include "arch/system_calls.h"
#include "base/error.h"
#include "base/paths.h"
#include "berth.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "elf/functions.h"
#include "gates.h"
#include "image/code_pages.h"
#include "image/module.h"
#include "machine.h"
#include "object/object.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A file is searched once, for all its instances. */
static const struct sites *sites_in(struct object *object) {
    struct sites *sites = object->system_calls ? NULL : elf_find_sites(&object->elf);
    if (sites &&
        !atomic_compare_exchange_strong(&object->system_calls, &(struct sites *){NULL}, sites))
        free(sites);
    return object->system_calls;
}

/* The room holds a pointer to the gate, and then a trampoline for each site. */
size_t sites_room(struct object *object) {
    const struct sites *sites = sites_in(object);
    if (!sites)
        return SIZE_MAX;
    return sites->count ? sizeof(void *) + sites->count * TRAMPOLINE_SIZE : 0;
}

/* Callers keep the pages executable while they make them writable. A system that forbids changing
 * code then refuses at once, before anything is written. */
static bool protect(uintptr_t start, uintptr_t end, int access) {
    return mprotect((void *)page_down(start), page_up(end) - page_down(start), access) == 0;
}

static bool divert_all(const struct module *module, const struct sites *sites, void *gate) {
    int code = code_protection(module_elf(module));
    uintptr_t base = module->base;
    uint64_t cell = module->image->spare;
    uintptr_t end = base + cell + sites_room(module->object);
    struct code_writer writer = {(unsigned char *)base, cell + sizeof gate};
    if (!protect(base + cell, end, code | PROT_WRITE))
        return false;
    memcpy(writer.base + cell, &gate, sizeof gate);
    for (const struct site *site = sites->items; site < sites->items + sites->count; site++) {
        if (!protect(base + site->start, base + site->end, code | PROT_WRITE))
            return false;
        site_divert(&writer, site, cell);
        if (!protect(base + site->start, base + site->end, code))
            return false;
    }
    return protect(base + cell, end, code);
}

static berth_status divert_module(struct context *context, const struct module *module) {
    const struct sites *sites = module->object->system_calls;
    if (!sites->count && !sites->misfit)
        return BERTH_OK;
    const char *path = path_for_people(module_path(module));
    if (sites->misfit)
        return fail(BERTH_BAD_MODULE,
                    "cannot contain %s: its system call at offset %#llx has no room for a jump",
                    path, (unsigned long long)sites->misfit->call);
    if (module->image->spare + sites_room(module->object) - sites->items->start > JUMP_REACH)
        return fail(BERTH_LIMIT, "cannot contain %s: it has a system call over %u MB from its end",
                    path, (JUMP_REACH + 1U) >> 20);
    if (!divert_all(module, sites, &gates_of(context)->of_modules))
        return fail_system("cannot contain %s: its system calls cannot be diverted", path);
    return BERTH_OK;
}

static berth_status divert_batch(struct context *context, const struct batch *batch) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < batch->job.fresh.count && !status; i++)
        status = divert_module(context, batch->job.fresh.items[i]);
    return status;
}

const struct resource site_resource = {NO_RESOURCE_STATE, .is_contained = true,
                                       .linked = divert_batch};
