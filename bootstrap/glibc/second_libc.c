/* Does for a copy of libc what the dynamic linker does for the real one: it supplies the linker's
 * settings, and runs the early initialization and the constructors. It relies on private exports of
 * glibc's. If one is missing, containment is refused. */
#include "second_libc.h"

#include "base/macros.h"
#include "libraries.h"
#include "machine.h"

#include <elf.h>
#include <errno.h>
#include <string.h>

void *vdso_function(const char *name) {
    void *vdso = host_dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return vdso ? quiet_lookup(vdso, name, NULL) : NULL;
}

void linker_settings_replace(struct linker_settings *settings, const void *old, const void *next) {
    for (size_t i = 0; old && i < COUNT(settings->words); i++)
        if (settings->words[i] == (uintptr_t)old)
            settings->words[i] = (uintptr_t)next;
}

/* The address of the vDSO's getrandom is cleared, so that the copy makes the system call. That
 * function keeps its state in glibc's record of the thread, which the host's libc uses too. */
bool linker_settings_copy(struct linker_settings *settings) {
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    const void *hosts = host_symbol("_rtld_global_ro", "GLIBC_PRIVATE");
    if (!hosts || !dladdr1(hosts, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        symbol->st_size > sizeof settings->words)
        return false;
    memcpy(settings->words, hosts, symbol->st_size);
    linker_settings_replace(settings, vdso_function(MACHINE_VDSO_PREFIX "getrandom"), NULL);
    return true;
}

enum {
    MARK = 0x6265
};

static int give_mark(const void *address, Dl_info *info) {
    (void)address, (void)info;
    return MARK;
}

size_t linker_settings_find_table(struct linker_settings *settings,
                                  int (*copys_dladdr)(const void *, Dl_info *)) {
    settings->functions.address = give_mark;
    for (size_t i = 0; i < COUNT(settings->words); i++) {
        if (settings->words[i])
            continue;
        settings->words[i] = (uintptr_t)&settings->functions;
        int answer = copys_dladdr(NULL, &(Dl_info){0});
        settings->words[i] = 0;
        if (answer == MARK)
            return i;
    }
    return SIZE_MAX;
}

/* The copy is told that it is the process's first libc, or its malloc would not use the program
 * break. Other threads can enter it at any time, though, so it must always take its locks.
 *
 * libc aborts on a stream whose table of functions is not its own, unless a constructor has found
 * stdin to be such a stream. So stdin's pointer to that table, which follows the FILE, is cleared
 * while the constructors run. That lets the copy use the streams that the host lends it. */
void second_libc_start(const struct libc_start *start) {
    const void **functions = (const void **)(void *)(start->standard_input + 1);
    const void *own = *functions;
    start->early_init(true);
    *start->is_single_threaded = false;
    *functions = NULL;
    for (size_t i = 0; i < start->constructor_count; i++)
        start->constructors[i](1, (char *[]){program_invocation_name, NULL}, NULL);
    *functions = own;
    start->enable_locks();
}
