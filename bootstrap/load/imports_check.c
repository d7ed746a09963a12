/* Stands in for linking in a thorough plan. It looks up each strong import that a relocation names,
 * and reports at most MAX_UNDEFINED for each module. */
#include "imports_check.h"

#include "base/error.h"
#include "base/list.h"
#include "base/paths.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "image/hook.h"
#include "image/image.h"
#include "image/module.h"
#include "image/shared.h"
#include "resolve/plan.h"

#include <gnu/lib-names.h>

enum {
    MAX_UNDEFINED = 20
};

/* Looks where linking would: in the scope, among the hooks and in the host. As image/link.c does,
 * it opens libm if the name is not found without. */
static bool is_defined(const struct list *scope, const char *name, const char *version) {
    struct shared *libm = NULL;
    for (size_t i = 0; i < scope->count; i++)
        if (module_defines(scope->items[i], name, version))
            return true;
    return hook_find(name) || host_symbol(name, version) ||
           (shared_open(LIBM_SO, NULL, &libm) == BERTH_OK && host_symbol(name, version));
}

static berth_status note_undefined(struct plan *plan, struct step *step, const struct list *scope,
                                   bool all) {
    const struct elf *elf = module_elf(step->module);
    struct list reported = {0};
    berth_status status = BERTH_OK;
    size_t position = 0;
    for (const Elf64_Rela *each; !status && reported.count < MAX_UNDEFINED &&
                                 (each = elf_next_reference(elf, &position));) {
        size_t index = ELF64_R_SYM(each->r_info);
        const Elf64_Sym *symbol = elf_symbol(elf, index);
        const char *name = elf_symbol_name(elf, symbol);
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL ||
            list_has(&reported, symbol) || is_defined(scope, name, elf_symbol_version(elf, index)))
            continue;
        status = list_push(&reported, (void *)symbol)
                     ? fail(BERTH_BAD_MODULE, "cannot load %s: undefined symbol: %s",
                            path_for_people(step->module->object->path), name)
                     : fail_memory();
        status = all ? plan_note_problem(plan, step, status) : status;
    }
    list_free(&reported);
    return status;
}

berth_status plan_check_imports(struct plan *plan, const struct link_job *job, bool all) {
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < job->fresh.count && !status; i++)
        status = note_undefined(plan, plan_step_of(plan, job->fresh.items[i]), &job->scope, all);
    return status;
}
