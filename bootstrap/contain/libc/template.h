/* The **template**: the system's libc, changed once so that contexts can have copies of it.
 *
 * Its system calls go to a gate, and the functions that berth replaces go to their hooks. It lies
 * in a memory file, from which all copies map their code. Each copy has only its data to itself,
 * and behind that its **cells**, by which the shared code finds its context. Addresses here are
 * those of libc's file. */
#ifndef BERTH_CONTAIN_LIBC_TEMPLATE_H
#define BERTH_CONTAIN_LIBC_TEMPLATE_H

#include "arch/system_calls.h"
#include "base/kept_file.h"
#include "base/list.h"
#include "base/macros.h"
#include "berth.h"
#include "copy.h"
#include "elf/file.h"
#include "glibc/second_libc.h"
#include "image/hook.h"
#include "object/object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct module;

struct libc_cells {
    struct module *libc;
    uintptr_t heap_granule; /* must follow `libc`; see owner_check_write */
    struct gate *gate;
    uintptr_t stack_end; /* stands in for the dynamic linker's __libc_stack_end */
    bool has_environment;
    int output_mode; /* what setvbuf has asked of stdout */
    struct linker_settings linker;
};

struct libc_template {
    struct object *object;
    const struct elf *elf;
    uintptr_t hosts; /* where the host has its libc */
    unsigned char *bytes;
    struct kept_file file;
    uint64_t data;     /* the first page of libc's writable segment */
    uint64_t data_end; /* the end of its initialized data, where the bss begins */
    uint64_t cells;
    uint64_t code; /* berth's trampolines and thunks */
    uint64_t unwind_index;
    uint64_t end;
    uint64_t dynamic;
    struct list relative;  /* the words of data to which a copy adds its address */
    struct list resolvers; /* those that give NULL, which each copy runs for side effects */
    uint32_t *entries;     /* for each symbol, where its import leads if not to its definition */
    struct hook *hooks;
    struct linker_settings linker;
    size_t table_word; /* the word of `linker` that can point at its table of functions */
    uint64_t spare;    /* room for one more thunk */
};

enum {
    DYNAMIC_ENTRIES = 6
};

berth_status template_make(struct libc_template *template);
void template_free(struct libc_template *template);

/* Redirects the function at `entry` to berth's `function`, to which hook_caller gives the copy's
 * module. It can be called only once, since it uses the room at `spare`. */
void template_redirect(struct libc_template *template, uint64_t entry, any_function function);

/* Fails with an error which says that this glibc cannot be contained. `what` is the cause. */
berth_status template_mismatch(const char *what);

#endif
