/* Makes and frees modules, and answers questions about their names, symbols and dependencies. A
 * private module's answers come from its object's ELF tables, so most need no linking. */
#include "module.h"

#include "arch/calls.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/paths.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "machine.h"
#include "object/cache.h"
#include "object/object.h"
#include "replacements.h"
#include "shared.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct module *module_new(struct context *context, const char *name, berth_sharing sharing) {
    size_t size = strlen(name) + 1;
    struct module *module = calloc(1, sizeof *module + size);
    if (!module)
        return NULL;
    module->context = context;
    module->name = memcpy(module + 1, name, size);
    module->sharing = sharing;
    return module;
}

void module_free(struct module *module) {
    if (module->object)
        object_release(module->object);
    free(module->spelling);
    free(module->needed);
    list_free(&module->uses);
    free(module->pristine);
    free(module);
}

const char *module_path(const struct module *module) {
    if (module->target)
        module = module->target;
    if (module->object)
        return module->object->real_path;
    return module->shared ? module->shared->path : module->name;
}

void module_add_chain(struct text *text, const char *name, const struct module *requester) {
    text_add(text, "%s", path_for_people(name));
    for (; requester; requester = requester->requester)
        text_add(text, ", needed by %s",
                 path_for_people(requester->object ? requester->object->path : requester->name));
}

struct module *module_dependency(const struct module *module, const char *name) {
    size_t index = elf_needed_index(module_elf(module), name);
    return index < module->needed_count ? module->needed[index] : NULL;
}

bool module_contains(const struct module *module, uintptr_t address) {
    return module->sharing == BERTH_MODULE_PRIVATE &&
           address >= module->base + module_elf(module)->memory_start &&
           address < module->base + module_elf(module)->memory_end;
}

bool module_defines(const struct module *module, const char *name, const char *version) {
    if (module->object)
        return elf_find(module_elf(module), name, version) != NULL;
    return module->shared && shared_symbol(module->shared, name, version);
}

bool module_answers_to(const struct module *module, const char *name) {
    const struct object *object = module->target ? module->target->object : module->object;
    const char *soname = object ? object->elf.soname : NULL;
    return module_is_findable(module) &&
           (strcmp(module->name, name) == 0 || (soname && strcmp(soname, name) == 0));
}

bool module_answers_to_path(const struct module *module, const char *spelling) {
    bool is_known = (module->spelling && strcmp(module->spelling, spelling) == 0) ||
                    strcmp(module->object->path, spelling) == 0;
    return is_known ? module_is_findable(module) : module_answers_to(module, spelling);
}

void *module_thread_data(const struct module *module) {
    size_t id = 0;
    dlinfo(module->map, RTLD_DI_TLS_MODID, &id);
    return id ? thread_local_address(id, 0) : NULL;
}

/* It reads the symbol table itself. dlsym would need a handle for each module, and would search on
 * into the module's dependencies. */
void *module_symbol(const struct module *module, const char *name, const char *version) {
    if (module->sharing == BERTH_MODULE_SHARED)
        return shared_symbol(module->shared, name, version);
    const Elf64_Sym *symbol = elf_find(module_elf(module), name, version);
    if (!symbol)
        return NULL;
    void *replacement = allocator_replacement(module_elf(module), name);
    if (replacement)
        return replacement;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_TLS) {
        char *block = module_thread_data(module);
        return block ? block + symbol->st_value : NULL;
    }
    void *address = (void *)(symbol->st_value + (symbol->st_shndx == SHN_ABS ? 0 : module->base));
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return resolver_call((uintptr_t)address);
    return address;
}

bool module_add_closure(struct list *modules, struct module *root) {
    size_t first = modules->count;
    return list_push_once(modules, module_real(root)) && modules_add_needed(modules, first);
}

bool modules_add_needed(struct list *modules, size_t first) {
    for (size_t next = first; next < modules->count; next++) {
        const struct module *module = modules->items[next];
        for (size_t i = 0; i < module->needed_count; i++)
            if (module->needed[i] && !list_push_once(modules, module->needed[i]))
                return false;
    }
    return true;
}

/* The first private module of the scope that defines what the reference names. To spare the search,
 * it gives NULL at once if `suspect` does not define that. */
static const struct module *definer_of(const struct module *module, const Elf64_Rela *reference,
                                       const struct list *scope, const struct module *suspect) {
    const struct elf *elf = module_elf(module);
    size_t index = ELF64_R_SYM(reference->r_info);
    const char *name = elf_symbol_name(elf, elf_symbol(elf, index));
    const char *version = elf_symbol_version(elf, index);
    for (size_t i = module_defines(suspect, name, version) ? 0 : scope->count; i < scope->count;
         i++) {
        const struct module *each = scope->items[i];
        if (each->sharing == BERTH_MODULE_PRIVATE && module_defines(each, name, version))
            return each;
    }
    return NULL;
}

static bool is_bound_to(const struct module *module, const struct module *other,
                        const struct list *scope) {
    size_t position = 0;
    for (const Elf64_Rela *each; (each = elf_next_reference(module_elf(module), &position));)
        if (definer_of(module, each, scope, other) == other)
            return true;
    return false;
}

bool module_find_uses(struct module *module, const struct list *scope) {
    struct list needed = {0};
    bool whole = module->knows_uses || module_add_closure(&needed, module);
    for (size_t i = 0; whole && !module->knows_uses && i < scope->count; i++) {
        struct module *other = scope->items[i];
        if (other->sharing == BERTH_MODULE_PRIVATE && !list_has(&needed, other) &&
            is_bound_to(module, other, scope))
            whole = list_push_once(&module->uses, other);
    }
    list_free(&needed);
    return module->knows_uses = whole;
}
