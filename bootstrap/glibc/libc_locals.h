/* The thread-local variables of the copies of libc: the locale, malloc's cache and arena, the
 * resolver's state and a few more.
 *
 * libc reaches them at fixed offsets from the thread, and such space is too scarce for each copy to
 * have some. So all copies share one block, which a thread fills as it enters a context and stores
 * as it leaves. errno and h_errno are the host's. Outside all contexts the block has the "C"
 * locale, in memory that never goes, so that calls through bare pointers work. */
#ifndef BERTH_GLIBC_LIBC_LOCALS_H
#define BERTH_GLIBC_LIBC_LOCALS_H

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct libc_locals {
    const void *owner; /* stands for the copy; NULL outside all contexts */
    struct libc_locals *home;
    locale_t locale; /* NULL in a new one, and in one that has passed to a new thread */
    /* In libc's order, since its compiler may reach the last two by way of the first. */
    const unsigned short *classes;
    const int *upper;
    const int *lower;
    void *resolver;
    uint64_t rest[19]; /* the others, each at its offset in libc's own block */
};

/* `size` is that of libc's block. False if this glibc is not as expected. */
bool libc_locals_prepare(size_t size);

/* Where a copy is to find the variable that has that offset in libc's block: the value for one of
 * its relocations. */
ptrdiff_t libc_locals_place(size_t offset);

/* Whether a copy finds its tables of characters where the block has them. `find` gives its exports.
 */
bool libc_locals_are_found(void *(*find)(const void *copy, const char *name), const void *copy);

/* The calling thread's block. */
struct libc_locals *libc_locals_current(void);

/* Stores the block where it has come from, and gives that place. It then fills the block from
 * `next`, or for NULL with what it has outside all contexts. */
struct libc_locals *libc_locals_switch(struct libc_locals *next);

/* The same for the copy at `base`. It also begins a new record, and catches up with a setlocale
 * on another thread. */
struct libc_locals *libc_locals_enter(struct libc_locals *next, const void *owner, uintptr_t base);

/* Whether the block still has the resolver's state that all share, and that none may change. */
bool libc_locals_lack_resolver(void);

/* Gives the block what it has outside all contexts, and stores nothing. */
void libc_locals_renew(void);

#endif
