/* Starting a copy of libc that the dynamic linker knows nothing of. */
#ifndef BERTH_GLIBC_SECOND_LIBC_H
#define BERTH_GLIBC_SECOND_LIBC_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

/* Each copy has its own copy of the linker's settings, `_rtld_global_ro`. One word of those, which
 * is meant for static programs, can point at a table of functions. libc then opens its modules for
 * iconv and the name service through that table, and so in the context. */
struct linker_settings {
    uintptr_t words[256];
    struct {
        uintptr_t open, close, symbol, versioned_symbol, error;
        int (*address)(const void *, Dl_info *);
        int (*address_with)(const void *, Dl_info *, void **, int);
        uintptr_t information, open_in;
        uintptr_t own_open, own_symbol, own_versioned_symbol, own_close;
    } functions;
};

/* Copies the host's _rtld_global_ro into `words`. False if it is not found or does not fit. */
bool linker_settings_copy(struct linker_settings *settings);

/* The address of a function of the vDSO, or NULL. libc calls such functions by addresses that it
 * keeps in the settings. */
void *vdso_function(const char *name);
/* Replaces each word of the settings that equals `old`. It does nothing if `old` is NULL. */
void linker_settings_replace(struct linker_settings *settings, const void *old, const void *next);

/* Gives the index of the word that points at the table of functions. It tries each zero word, until
 * a copy's dladdr goes through the table. SIZE_MAX if none has that effect. */
size_t linker_settings_find_table(struct linker_settings *settings,
                                  int (*copys_dladdr)(const void *, Dl_info *));

/* The parts of a copy that second_libc_start needs. */
struct libc_start {
    void (*early_init)(bool is_initial);
    void (*enable_locks)(void);
    char *is_single_threaded;
    FILE *standard_input;
    void (*const *constructors)(int, char **, char **);
    size_t constructor_count;
};

/* The symbols for the first four members of struct libc_start, in order. */
#define LIBC_START_NAMES                                                                           \
    "__libc_early_init", "_IO_enable_locks", "__libc_single_threaded", "_IO_2_1_stdin_"

void second_libc_start(const struct libc_start *start);

/* From glibc 2.41 on, each system call that is a cancellation point goes through one function of
 * this type. The signal handler for cancellation acts only if the thread is in the host's instance
 * of that function. */
typedef long cancellable_call(volatile int *cancellation, long number, uintptr_t a, uintptr_t b,
                              uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f);

#endif
