/* Adds up to three pieces of code to the template for each hooked function: the hook's thunk, a
 * check that skips the hook in the usual case, and for a wrapping hook the original's first
 * instructions, which the jump overwrites. */
#include "entries.h"

#include "arch/system_calls.h"
#include "arch/thunk.h"
#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "contain/heap/addresses.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libc_locals.h"
#include "image/hook.h"
#include "machine.h"
#include "template.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

/* Writes the hook's thunk, which passes the copy's module as the caller. The mark has an unwinder
 * take the thunk for the first instruction of the function at `entry`. */
static void write_thunk(const struct libc_template *template, struct code_writer *writer,
                        const struct hook *hook, uint64_t entry) {
    writer->marks[writer->mark_count++] = (struct code_mark){(uint32_t)writer->at, (uint32_t)entry};
    thunk_write_near(writer, hook_thunk_kind(hook),
                     hook->style == HOOK_WRAPPING ? hook : as_address(hook->function),
                     template->cells);
}

/* Redirects a function to its hook. Gives the address of its new entry, or 0 on failure. `row` is
 * this function's own copy of the hook, since `wrapped` must have the offset of the moved
 * original. */
static uint64_t replace(struct libc_template *template, struct code_writer *writer,
                        struct hook *row, const Elf64_Sym *symbol) {
    uint64_t thunk = writer->at;
    write_thunk(template, writer, row, symbol->st_value);
    uint64_t check = writer->at;
    if (row->flags & (HOOK_WHEN_OUTSIDE | HOOK_WHEN_FOREIGN))
        owner_check_write(writer, &libc_locals_current()->owner, template->cells,
                          row->flags & HOOK_WHEN_FOREIGN ? granule_bits() : 0, thunk);
    row->wrapped = (void *)writer->at;
    if (row->style == HOOK_WRAPPING && !entry_move(writer, symbol->st_value, symbol->st_size))
        return 0;
    uint64_t start = row->flags & (HOOK_WHEN_OUTSIDE | HOOK_WHEN_FOREIGN) ? check : thunk;
    entry_redirect(writer, symbol->st_value, start);
    writer->at = (writer->at + 15) & ~(uint64_t)15;
    return start;
}

/* Many functions have several names or versions, and each may be replaced only once. Gives the new
 * entry if the function has been replaced under another symbol, or else 0. */
static uint32_t entry_of_alias(const struct libc_template *template, const struct list *replaced,
                               const Elf64_Sym *symbol) {
    for (size_t i = 0; i < replaced->count; i++)
        if (elf_symbol(template->elf, (size_t)replaced->items[i])->st_value == symbol->st_value)
            return template->entries[(size_t)replaced->items[i]];
    return 0;
}

berth_status entries_replace(struct libc_template *template, struct code_writer *writer) {
    const struct elf *elf = template->elf;
    struct list replaced = {(void *[MOST_REPLACED]){0}, 0, MOST_REPLACED};
    template->entries = calloc(elf->symbol_count, sizeof *template->entries);
    template->hooks = calloc(MOST_REPLACED, sizeof *template->hooks);
    if (!template->entries || !template->hooks || !hooks_prepare(true))
        return fail_memory();
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = elf_symbol(elf, i);
        const struct hook *hook = symbol->st_shndx && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC
                                      ? hook_of_contained(elf_symbol_name(elf, symbol))
                                      : NULL;
        if (!hook || (template->entries[i] = entry_of_alias(template, &replaced, symbol)))
            continue;
        struct hook *row = &template->hooks[replaced.count];
        if (replaced.count == MOST_REPLACED ||
            !(template->entries[i] =
                  (uint32_t)replace(template, writer, memcpy(row, hook, sizeof *row), symbol)))
            return fail(BERTH_SYSTEM, "a context cannot be contained: libc's %s cannot be replaced",
                        hook->name);
        list_push(&replaced, (void *)i);
    }
    return BERTH_OK;
}
