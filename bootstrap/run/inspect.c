/* Looks in the ELF tables of the executable and its libraries for anything that would behave
 * differently in a context. Only what is known to give the native result is accepted.
 * docs/executables.md lists the reasons. */
#include "inspect.h"

#include "base/error.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/libraries.h"
#include "glibc/preloads.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/module.h"
#include "object/object.h"
#include "object/privileges.h"
#include "resolve/plan.h"

#include <string.h>

/* The bytes of static TLS that a program's libraries may take, of the 1,664 that glibc keeps spare
 * for the whole process. */
enum {
    STATIC_TLS_BUDGET = 1024
};

static bool wants_executable_stack(const struct elf *elf) {
    const Elf64_Phdr *stack = elf_segment(elf, PT_GNU_STACK);
    return stack && (stack->p_flags & PF_X);
}

static const char *flaw_of_executable(const struct object *object) {
    const struct elf *elf = &object->elf;
    const char *no_paths = object_why_no_paths(object);
    if (no_paths)
        return no_paths;
    if (elf->header->e_type != ET_DYN)
        return "it is not position-independent (PIE)";
    if (elf->tls_size)
        return "it has thread-local storage of its own"; /* which would land on the host's */
    if (!elf_imports(elf, "__libc_start_main"))
        return "it does not start through libc";
    if (elf_has_tag(elf, DT_AUDIT) || elf_has_tag(elf, DT_DEPAUDIT))
        return "it names an audit library";
    return NULL;
}

/* The first import that sees the process's modules as they really are, or that exits inside
 * libc. */
static const char *unhandled_import(const struct elf *elf) {
    static const char *const names[] = {"dlmopen", "dl_iterate_phdr", "_r_debug", "__monstartup",
                                        "argp_parse"};
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = elf_symbol(elf, i);
        const char *name = symbol->st_shndx == SHN_UNDEF ? elf_symbol_name(elf, symbol) : "";
        for (size_t n = 0; *name && n < COUNT(names); n++)
            if (name[0] == names[n][0] && name[1] == names[n][1] && strcmp(name, names[n]) == 0)
                return names[n];
    }
    return NULL;
}

static bool has_allocator(const struct elf *elf) {
    return elf_find(elf, "malloc", NULL) || elf_find(elf, "free", NULL);
}

/* A hook does not always call the function that it stands for, so a preloaded one may be missed. */
static const char *preloaded_hook(const struct elf *elf) {
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = elf_symbol(elf, i);
        const char *name = elf_symbol_name(elf, symbol);
        const struct hook *hook = symbol->st_shndx == SHN_UNDEF ? hook_find(name) : NULL;
        if (hook && hook->style != HOOK_WATCHED && host_override(name))
            return name;
    }
    return NULL;
}

static void inspect_module(const struct module *module, bool is_root, struct text *reason) {
    const char *who = is_root ? "it" : module->name;
    if (module->sharing == BERTH_MODULE_SHARED) {
        if (is_sanitizer_runtime(module->name))
            text_add(reason, "it needs the sanitizer runtime %s", module->name);
        return;
    }
    const struct elf *elf = module_elf(module);
    const char *import = unhandled_import(elf);
    if (has_allocator(elf))
        text_add(reason, "%s has an allocator of its own", who);
    else if (wants_executable_stack(elf))
        text_add(reason, "%s needs an executable stack", who);
    else if (elf->tls_descriptors && tls_descriptors_lose_registers())
        text_add(reason, "%s uses TLS descriptors, which this glibc gets right only at a start",
                 who);
    else if (import)
        text_add(reason, "%s uses %s", who, import);
    else if (has_preloads() && !is_root)
        text_add(reason, "LD_PRELOAD could not override a private %s", who);
    else if (has_preloads() && (import = preloaded_hook(elf)))
        text_add(reason, "LD_PRELOAD overrides %s", import);
}

static void inspect_closure(const struct list *closure, struct text *reason) {
    uint64_t static_tls = 0;
    for (size_t i = 0; i < closure->count && !reason->length; i++) {
        const struct module *module = closure->items[i];
        inspect_module(module, i == 0, reason);
        if (module->sharing == BERTH_MODULE_PRIVATE && module_elf(module)->static_tls)
            static_tls += module_elf(module)->tls_size;
        if (static_tls > STATIC_TLS_BUDGET && !reason->length)
            text_add(reason, "with %s it needs %llu bytes of static TLS", module->name,
                     (unsigned long long)static_tls);
    }
    const char *copy = reason->length ? NULL : copies_first_unknown(closure);
    if (copy)
        text_add(reason, "it has an unknown COPY relocation, of %s", copy);
}

berth_status executable_inspect(const struct plan *plan, char **reason) {
    const char *flaw = flaw_of_executable(plan->root->object);
    struct text text = {0};
    struct list closure = {0};
    if (flaw)
        text_add(&text, "%s", flaw);
    else if (!hooks_prepare(false) || !module_add_closure(&closure, plan->root))
        text.failed = true;
    else if (!plan->status)
        inspect_closure(&closure, &text);
    list_free(&closure);
    bool fits = !text.length && !text.failed;
    *reason = fits ? NULL : text_finish(&text);
    return fits || *reason ? BERTH_OK : fail_memory();
}
