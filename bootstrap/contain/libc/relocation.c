/* Applies libc's relocations to the template, in the dynamic linker's place. A word that points
 * into libc gets only the offset, and is listed in `relative`: copy.c adds each copy's address. */
#include "relocation.h"

#include "base/error.h"
#include "base/list.h"
#include "copy.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libc_locals.h"
#include "glibc/libraries.h"
#include "machine.h"
#include "template.h"

#include <elf.h>
#include <string.h>

static uint64_t *word_at(const struct libc_template *template, uint64_t address) {
    return (uint64_t *)(void *)(template->bytes + address);
}

/* Stores an offset in libc at `address`, and lists that word for each copy to add its base to. */
static bool set_relative(struct libc_template *template, uint64_t address, uint64_t value) {
    *word_at(template, address) = value;
    return list_push(&template->relative, (void *)address);
}

/* Applies an IFUNC's choice. The host's resolver is asked, since it chooses as a copy's would, and
 * running each copy's would touch pages all over libc. A resolver that gives NULL is there for its
 * side effects, so it is listed for each copy to run. */
static bool resolve(struct libc_template *template, uint64_t address, uint64_t resolver) {
    uintptr_t chosen = (uintptr_t)resolver_call(template->hosts + resolver);
    if (chosen - template->hosts < template->data)
        return set_relative(template, address, chosen - template->hosts);
    *word_at(template, address) = chosen; /* in the vDSO */
    return chosen || list_push(&template->resolvers, (void *)resolver);
}

static berth_status bind_symbol(struct libc_template *template, const Elf64_Rela *relocation) {
    const struct elf *elf = template->elf;
    size_t index = ELF64_R_SYM(relocation->r_info);
    const Elf64_Sym *symbol = elf_symbol(elf, index);
    const char *name = elf_symbol_name(elf, symbol);
    /* Newer linkers use the addend of a PLT's relocation to say where its code lies. */
    uint64_t addend =
        ELF64_R_TYPE(relocation->r_info) == RELOCATION_PLT ? 0 : (uint64_t)relocation->r_addend;
    bool whole = true;
    /* Each copy has the dynamic linker's settings to itself, in its cells. */
    if (strcmp(name, "_rtld_global_ro") == 0) {
        whole = set_relative(template, relocation->r_offset,
                             template->cells + offsetof(struct libc_cells, linker) + addend);
    } else if (symbol->st_shndx == SHN_UNDEF) {
        uintptr_t address = (uintptr_t)host_symbol(name, elf_symbol_version(elf, index));
        if (!address && ELF64_ST_BIND(symbol->st_info) != STB_WEAK)
            return template_mismatch("libc needs a symbol that the dynamic linker lacks");
        *word_at(template, relocation->r_offset) = address + addend;
    } else if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
        whole = resolve(template, relocation->r_offset, symbol->st_value);
    } else {
        whole = set_relative(template, relocation->r_offset,
                             template->entries[index] ? template->entries[index]
                                                      : symbol->st_value + addend);
    }
    return whole ? BERTH_OK : fail_memory();
}

static berth_status apply(struct libc_template *template, const Elf64_Rela *relocation) {
    uint64_t at = relocation->r_offset;
    uint64_t addend = (uint64_t)relocation->r_addend;
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case RELOCATION_NONE:
        return BERTH_OK;
    case RELOCATION_RELATIVE:
        return set_relative(template, at, addend) ? BERTH_OK : fail_memory();
    case RELOCATION_INDIRECT:
        return resolve(template, at, addend) ? BERTH_OK : fail_memory();
    case RELOCATION_TLS_OFFSET:
        *word_at(template, at) = (uint64_t)libc_locals_place(
            elf_symbol(template->elf, ELF64_R_SYM(relocation->r_info))->st_value + addend);
        return BERTH_OK;
    case RELOCATION_ADDRESS:
    case RELOCATION_GOT:
    case RELOCATION_PLT:
        return bind_symbol(template, relocation);
    }
    return template_mismatch("libc has a kind of relocation that berth does not know");
}

/* DT_RELR has an address, followed by bitmaps of the words after that. */
static bool list_packed(struct libc_template *template) {
    const struct elf_table *table = &template->elf->tables[ELF_RELR];
    const uint64_t *entries = table->data;
    bool whole = true;
    for (uint64_t i = 0, next = 0; i < table->size / sizeof *entries; i++) {
        uint64_t bits = entries[i] & 1 ? entries[i] >> 1 : 1;
        uint64_t first = entries[i] & 1 ? next : entries[i];
        next = first + (entries[i] & 1 ? 63 : 1) * sizeof *entries;
        for (; bits; bits &= bits - 1)
            whole &= list_push(&template->relative,
                               (void *)(first + (unsigned)__builtin_ctzll(bits) * sizeof *entries));
    }
    return whole;
}

berth_status template_relocate(struct libc_template *template) {
    berth_status status = list_packed(template) ? BERTH_OK : fail_memory();
    for (size_t kind = ELF_RELA; kind <= ELF_PLT_RELA; kind++) {
        const struct elf_table *table = &template->elf->tables[kind];
        for (size_t i = 0; !status && i < table->size / sizeof(Elf64_Rela); i++)
            status = apply(template, (const Elf64_Rela *)table->data + i);
    }
    return status;
}
