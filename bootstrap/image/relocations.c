/* The relocations that need no lookup: relative ones, and a module's references to itself.
 *
 * They are most of a large library's tables. Its image leaves them out, which spares copying them
 * and spares glibc the lookups, and they are applied from the object once glibc has done the rest.
 * Nothing can notice the delay, since no code runs while an image without code is linked. */
#include "relocations.h"

#include "base/list.h"
#include "elf/file.h"
#include "glibc/relro.h"
#include "image.h"
#include "machine.h"
#include "module.h"
#include "patcher.h"
#include "self_references.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static size_t count_of(const struct elf *elf, enum elf_table_kind kind) {
    return elf->tables[kind].size / sizeof(Elf64_Rela);
}

/* Lazy binding finds a relocation by its place in the table, which relocations_split changes.
 * LD_PROFILE forces lazy binding. */
bool may_defer_relocations(const struct image *image, const struct link_job *job) {
    return image->without_code && !job->lazy && !getenv("LD_PROFILE");
}

/* Whether the relocation just stores a symbol's address plus the addend. A GOT or PLT entry with an
 * addend is left to glibc, whose releases differ on whether that counts. */
static bool takes_address(const Elf64_Rela *relocation) {
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    return type == RELOCATION_ADDRESS ||
           ((type == RELOCATION_GOT || type == RELOCATION_PLT) && !relocation->r_addend);
}

struct sorter {
    const Elf64_Phdr *tls;
    struct lookup_order order;
    size_t symbol; /* the latest that was asked about: linkers sort relocations by symbol */
    bool is_own;
};

/* Whether berth can apply the relocation after linking. One in thread-local data cannot wait, since
 * glibc may copy the first values of that while it links. */
static bool can_wait(struct sorter *sorter, const Elf64_Rela *relocation) {
    if (sorter->tls && relocation->r_offset - sorter->tls->p_vaddr < sorter->tls->p_memsz)
        return false;
    if (relocation->r_info == RELOCATION_RELATIVE)
        return true;
    if (!takes_address(relocation))
        return false;
    if (sorter->symbol != ELF64_R_SYM(relocation->r_info)) {
        sorter->symbol = ELF64_R_SYM(relocation->r_info);
        sorter->is_own = binds_to_itself(&sorter->order, sorter->symbol);
    }
    return sorter->is_own;
}

/* Writes those that cannot wait at the table's start, and adds them to the list. */
static bool split_table(struct list *kept, struct patcher *patcher, enum elf_table_kind kind,
                        struct sorter *sorter) {
    const Elf64_Rela *table = patcher->elf->tables[kind].data;
    const Elf64_Rela *place = table;
    for (size_t i = 0, count = count_of(patcher->elf, kind); i < count; i++) {
        if (can_wait(sorter, &table[i]))
            continue;
        if (!list_push(kept, (void *)i))
            return false;
        patcher_replace(patcher, place++, &table[i], sizeof *table);
    }
    patcher_flush(patcher);
    return true;
}

bool relocations_split(struct image *image, struct patcher *patcher, const struct link_job *job) {
    struct sorter sorter = {elf_segment(patcher->elf, PT_TLS), lookup_order_of(image, job)};
    bool whole = split_table(&image->kept, patcher, ELF_RELA, &sorter) &&
                 split_table(&image->kept_plt, patcher, ELF_PLT_RELA, &sorter);
    list_free(&sorter.order.tables);
    return whole;
}

/* Applies the table's relocations, but for those whose indexes are in `kept`. A relative one names
 * symbol 0. */
static void apply_table(const struct module *module, enum elf_table_kind kind,
                        const struct list *kept) {
    const struct elf *elf = module_elf(module);
    const Elf64_Sym *symbols = elf->tables[ELF_SYMBOLS].data;
    const Elf64_Rela *table = elf->tables[kind].data;
    uintptr_t base = module->base;
    for (size_t i = 0, n = 0; n <= kept->count; n++, i++)
        for (size_t end = n < kept->count ? (size_t)kept->items[n] : count_of(elf, kind); i < end;
             i++) {
            size_t symbol = ELF64_R_SYM(table[i].r_info);
            uint64_t value =
                base + (uint64_t)table[i].r_addend + (symbol ? symbols[symbol].st_value : 0);
            memcpy((void *)(base + table[i].r_offset), &value, sizeof value);
        }
}

static bool protect(const struct module *module, int access) {
    const struct elf *elf = module_elf(module);
    return relro_protect(module->base, elf->segments, elf->segment_count, access);
}

/* The image hides RELRO from the linker, so those pages should still be writable. The first call
 * makes sure, in case a linker has found RELRO anyway. */
bool module_finish_relocations(const struct module *module) {
    if (!protect(module, PROT_READ | PROT_WRITE))
        return false;
    apply_table(module, ELF_RELA, &module->image->kept);
    apply_table(module, ELF_PLT_RELA, &module->image->kept_plt);
    return protect(module, PROT_READ);
}
