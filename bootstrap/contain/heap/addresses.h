/* Where contained contexts lie.
 *
 * Their heaps, mappings and stacks are in a **ring** of addresses that the kernel does not hand out
 * by itself. The ring is divided into **granules**, each of which is one context's or nobody's.
 * Nothing is reserved, so the gaps cost nothing, even under `ulimit -v`. Contexts begin as far
 * apart as their number allows, and take the granules in turn. A stray write or a stale pointer
 * therefore faults, and any block's address tells its context. */
#ifndef BERTH_CONTAIN_HEAP_ADDRESSES_H
#define BERTH_CONTAIN_HEAP_ADDRESSES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct context;

/* A granule has 2^-15 of the process's addresses: 4 GB of 47 bits, or 16 MB of 39. */
unsigned granule_bits(void);
#define GRANULE ((uintptr_t)1 << granule_bits())

/* Gives a context `count` granules in a row: those at `wanted` if they are free, or else some that
 * lie far from all others. Returns their address, or 0 if there are none. */
uintptr_t addresses_claim(struct context *context, uintptr_t wanted, size_t count);
void addresses_release(const struct context *context, uintptr_t start, size_t count);

/* NULL for an address outside the ring, or in a granule that is free. Async-signal-safe. */
struct context *address_owner(uintptr_t address);
/* Whether the address lies in a granule that is a context's, or has ever been. */
bool address_was_owned(uintptr_t address);

#endif
