/* Compares the module's table of needed versions (DT_VERNEED) with the versions that each
 * dependency defines (DT_VERDEF). */
#include "versions.h"

#include "base/error.h"
#include "base/list.h"
#include "base/paths.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "image/module.h"

#include <gnu/lib-names.h>
#include <string.h>

/* glibc only warns if a dependency defines no versions, so that passes. But it aborts later if the
 * dependency has no DT_VERSYM table either, so that is refused. */
static bool lacks_version(const struct module *dependency, const Elf64_Vernaux *version,
                          const char *name) {
    if (!dependency->object || (version->vna_flags & VER_FLG_WEAK))
        return false;
    const struct elf *elf = module_elf(dependency);
    return elf->tables[ELF_VERDEF].data ? !elf_defines_version(elf, name)
                                        : !elf->tables[ELF_VERSYM].data;
}

berth_status versions_check(const struct module *module, struct list *problems) {
    const struct elf *elf = module_elf(module);
    bool added = true;
    for (const Elf64_Verneed *need = NULL; (need = elf_next_need(elf, need));) {
        const char *file = elf_string(elf, need->vn_file);
        const struct module *dependency = module_dependency(module, file);
        if (elf_needed_index(elf, file) == elf->needed_count && strcmp(file, LIBC_SO) != 0 &&
            !starts_with(file, LD_SO))
            added &= list_push_owned(
                problems, text_format("it needs versions of %s, but not that library", file));
        for (const Elf64_Vernaux *each = NULL;
             dependency && (each = elf_next_version(need, each));) {
            const char *name = elf_string(elf, each->vna_name);
            if (lacks_version(dependency, each, name))
                added &= list_push_owned(problems,
                                         text_format("it needs version %s, which %s lacks", name,
                                                     path_for_people(module_path(dependency))));
        }
    }
    return added ? BERTH_OK : fail_memory();
}
