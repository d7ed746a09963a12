/* Knows what is replaced: malloc and its kin, C++'s operators new and delete and its record of
 * exceptions, and whatever is preloaded. An executable keeps its own. bindings.c writes the answers
 * into the image. */
#include "replacements.h"

#include "base/macros.h"
#include "base/text.h"
#include "elf/file.h"
#include "elf/gnu_hash.h"
#include "elf/symbols.h"
#include "glibc/exceptions.h"
#include "glibc/libraries.h"
#include "glibc/preloads.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static const char *const allocator_functions[] = {
    "malloc",  "calloc",         "realloc",  "reallocarray",      "free", "aligned_alloc", "valloc",
    "pvalloc", "posix_memalign", "memalign", "malloc_usable_size"};

static void *realloc_or_free(void *block, size_t size) {
    void *moved = realloc(block, size);
    if (!moved && size)
        free(block);
    return moved;
}

/* A stand-in for a function that other allocators have for malloc's blocks, but that glibc may
 * lack; or NULL. */
static void *missing_relative(const char *name) {
    static const char *const freeing[] = {"free_sized", "free_aligned_sized", "cfree", "vfree"};
    if (is_one_of(name, freeing, COUNT(freeing)))
        return host_symbol("free", NULL);
    if (strcmp(name, "malloc_size") == 0)
        return host_symbol("malloc_usable_size", NULL);
    return strcmp(name, "reallocf") == 0 ? as_address((any_function)realloc_or_free) : NULL;
}

static bool may_define(const struct elf *elf, const char *name) {
    const struct gnu_hash *table = elf->tables[ELF_GNU_HASH].data;
    return !table || gnu_hash_may_have(table, gnu_hash_of(name));
}

bool may_be_replaced(const struct elf *elf) {
    static const char *const of_cxx[] = {"_Znwm",  "_Znam",   "_ZnwmSt11align_val_t", "_ZdlPv",
                                         "_ZdaPv", "_ZdlPvm", "__cxa_get_globals"};
    bool may = has_preloads();
    for (size_t i = 0; i < COUNT(allocator_functions); i++)
        may |= may_define(elf, allocator_functions[i]);
    for (size_t i = 0; i < COUNT(of_cxx); i++)
        may |= may_define(elf, of_cxx[i]);
    return may && !elf->executable;
}

/* A module with its own malloc uses that in its strdup, realpath and so on. So all of its
 * functions that libc has too are taken from the host, as they are under dlopen. */
void *allocator_replacement(const struct elf *elf, const char *name) {
    if (is_one_of(name, allocator_functions, COUNT(allocator_functions)))
        return host_symbol(name, NULL);
    if (!elf_find(elf, "malloc", NULL))
        return NULL;
    void *relative = missing_relative(name);
    void *in_host =
        relative || quiet_lookup(libc_handle(), name, NULL) ? host_symbol(name, NULL) : NULL;
    return in_host ? in_host : relative;
}

static bool is_new_or_delete(const char *name) {
    return starts_with(name, "_Znw") || starts_with(name, "_Zna") || starts_with(name, "_Zdl") ||
           starts_with(name, "_Zda");
}

static bool is_cxx_runtime(const char *file) {
    return file && (starts_with(file, "libstdc++.so") || starts_with(file, "libc++"));
}

static bool lies_in_cxx_runtime(const void *address) {
    Dl_info info;
    return dladdr(address, &info) && is_cxx_runtime(basename(info.dli_fname));
}

/* The host deletes what a module makes, so both must allocate alike. Two C++ runtimes do, since
 * both call malloc; a private one keeps its operators, which call its own new_handler. */
static void *operator_replacement(const struct elf *elf, const char *name) {
    void *address = is_new_or_delete(name) ? host_symbol(name, NULL) : NULL;
    return address && is_cxx_runtime(elf->soname) && lies_in_cxx_runtime(address) ? NULL : address;
}

/* All C++ runtimes must share a thread's record of its exceptions. Otherwise one that the host
 * catches would be counted as thrown in one record and as caught in another. */
static void *cxx_replacement(const struct elf *elf, const char *name) {
    return starts_with(name, "__cxa_get_globals") ? exceptions_share()
                                                  : operator_replacement(elf, name);
}

void *replacement_for(const struct elf *elf, const char *name) {
    if (elf->executable)
        return NULL;
    void *address = allocator_replacement(elf, name);
    address = address ? address : cxx_replacement(elf, name);
    return address ? address : preloaded_symbol(name);
}
