/* Allocating and freeing across the heaps of contained contexts and the host.
 *
 * A context's allocator is its own libc's, so it behaves as in a process. These hooks see only the
 * calls from a thread that has no frame in the context, and the blocks of other heaps. */
#ifndef BERTH_CONTAIN_LIBC_ALLOCATION_H
#define BERTH_CONTAIN_LIBC_ALLOCATION_H

#include "image/hook.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

hook_family allocation_hooks;

/* These take a block of any heap, the host's too. */
void free_any(void *block);
void *realloc_any(void *block, size_t size);
size_t usable_size_any(void *block);
void delete_any(void *block);
/* Closes a stream that lies in another context's heap. It fails if that context has stopped. */
int fclose_of_owner(struct context *owner, FILE *stream);

/* Makes the wrapped call with the thread-local variables of the context's libc in place. For a
 * thread outside the context, it gives the hook's `detail` if the context has stopped or memory
 * runs out. */
uintptr_t call_with_locals(const struct wrapped_call *call);

#endif
