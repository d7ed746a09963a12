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
    const void *owner;        /* stands for the copy; NULL outside all contexts */
    struct libc_locals *home; /* where the block is stored when the thread leaves */
    locale_t locale;          /* NULL in a new record, and in one that has passed to a new thread */
    /* The tables of <ctype.h>. They are in libc's order, since its compiled code may reach the last
     * two from the address of the first. */
    const unsigned short *classes;
    const int *upper;
    const int *lower;
    void *resolver;
    uint64_t rest[19]; /* the other variables, each at its offset in libc's own block */
};

/* Finds the variables in libc's own block, which has `size` bytes. False if this glibc is not as
 * expected. */
bool libc_locals_prepare(size_t size);

/* The value for one of a copy's TLS relocations: the distance from the thread pointer to the
 * variable that has `offset` in libc's own block. */
ptrdiff_t libc_locals_place(size_t offset);

/* Whether a copy of libc finds its tables of characters in the shared block. `find` looks up the
 * copy's exports. */
bool libc_locals_are_found(void *(*find)(const void *copy, const char *name), const void *copy);

/* The calling thread's block. */
struct libc_locals *libc_locals_current(void);

/* Stores the thread's block in the record that it was filled from, and gives that record. It then
 * fills the block from `next`, or for NULL with the values for outside all contexts. */
struct libc_locals *libc_locals_switch(struct libc_locals *next);

/* As libc_locals_switch, to enter the copy of libc at `base`. It also sets up `next` if that is
 * new, and catches up with a setlocale on another thread. */
struct libc_locals *libc_locals_enter(struct libc_locals *next, const void *owner, uintptr_t base);

/* Whether the block still points at the placeholder for the resolver's state. All threads and
 * copies share that, so none may change it. */
bool libc_locals_lack_resolver(void);

/* Gives the block its values for outside all contexts, without storing the present ones. */
void libc_locals_renew(void);

#endif
