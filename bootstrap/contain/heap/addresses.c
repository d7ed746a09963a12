/* Keeps the owner of each granule in one table of atomic pointers, so that it can be read without a
 * lock. mappings.c claims the granules, and maps the context's memory in them. */
#include "addresses.h"

#include "arch/calls.h"
#include "base/macros.h"
#include "context/context.h"
#include "machine.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    GRANULES = 12288,
    FIRST_GRANULE = 8192, /* mimalloc asks for addresses below this one */
    WIDEST_STEP = 32
};

/* The owner of each granule: NULL if it has never had one, and RELEASED if it is free again. */
static _Atomic(struct context *) owners[GRANULES] LARGE;
#define RELEASED ((struct context *)1)

/* The result of granule_bits. It is 0 until there is a context, and till then no address has an
 * owner. */
static atomic_uint known_bits;

/* The address of AT_RANDOM's bytes tells how many bits an address has, since the kernel puts them
 * on the first stack, at the top of the address space. More than 47 bits are not needed. */
unsigned granule_bits(void) {
    if (RARELY(!known_bits)) {
        unsigned bits = 64 - (unsigned)__builtin_clzl(getauxval(AT_RANDOM));
        known_bits = (bits < 47 ? bits : 47) - 15;
    }
    return known_bits;
}

static size_t index_of(uintptr_t address) {
    return (address >> known_bits) - FIRST_GRANULE;
}

static uintptr_t start_of(size_t index) {
    return (FIRST_GRANULE + index) << granule_bits();
}

struct context *address_owner(uintptr_t address) {
    struct context *owner = address_was_owned(address) ? owners[index_of(address)] : NULL;
    return owner == RELEASED ? NULL : owner;
}

bool address_was_owned(uintptr_t address) {
    return index_of(address) < GRANULES &&
           atomic_load_explicit(&owners[index_of(address)], memory_order_acquire);
}

/* Whether the host has mapped anything in these granules, as it can by asking for an address. This
 * mmap never maps anything. The kernel gives EEXIST for an overlap before it applies any limit, and
 * otherwise refuses a mapping that is neither shared nor private. */
static bool has_hosts_mapping(size_t first, size_t count) {
    return SYSTEM_CALL(SYS_mmap, start_of(first), count * GRANULE, PROT_NONE,
                       MAP_FIXED_NOREPLACE | MAP_ANONYMOUS, -1, 0) == -EEXIST;
}

static bool are_free(size_t first, size_t count) {
    if (count > GRANULES - first)
        return false;
    for (size_t i = first; i < first + count; i++)
        if (owners[i] > RELEASED)
            return false;
    return !has_hosts_mapping(first, count);
}

/* The whole row is looked at before any of it is taken. A request for terabytes is tried at
 * thousands of places, and must fail quickly at each. */
static bool claim(struct context *context, size_t first, size_t count) {
    if (!are_free(first, count))
        return false;
    for (size_t i = first; i < first + count; i++) {
        struct context *owner = owners[i];
        if (owner > RELEASED || !atomic_compare_exchange_strong(&owners[i], &owner, context)) {
            addresses_release(context, start_of(first), i - first);
            return false;
        }
    }
    return true;
}

/* The search tries every 32nd granule first. Once those are taken it tries the granules halfway
 * between them, and so on. Each step goes on from its last claim, so that a released granule is not
 * soon used again. */
uintptr_t addresses_claim(struct context *context, uintptr_t wanted, size_t count) {
    static atomic_size_t turns[WIDEST_STEP + 1];
    if (index_of(wanted) < GRANULES && claim(context, index_of(wanted), count))
        return wanted;
    for (size_t step = WIDEST_STEP; step; step /= 2) {
        size_t stride = step == WIDEST_STEP ? step : 2 * step;
        size_t turn = turns[step];
        for (size_t tries = GRANULES / stride; tries; tries--) {
            size_t index = (turn++ * stride + step) % GRANULES;
            if (claim(context, index, count)) {
                turns[step] = turn;
                return start_of(index);
            }
        }
    }
    return 0;
}

void addresses_release(const struct context *context, uintptr_t start, size_t count) {
    for (size_t i = index_of(start); i < index_of(start) + count; i++)
        if (owners[i] == context)
            owners[i] = RELEASED;
}
