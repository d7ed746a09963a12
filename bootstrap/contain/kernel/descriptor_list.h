/* What a context reads from /proc/self/fd and /dev/fd: its standard streams and the descriptors
 * that it knows, by its own numbers. The kernel would list the host's and the neighbours' too. */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTOR_LIST_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTOR_LIST_H

#include "call.h"

/* Notes that the context has just opened that folder as `number`. The folder is then recognized by
 * its identity, so copies of the descriptor are too. */
void descriptor_list_note(struct context *context, int number);

/* Serves getdents64, for any folder. */
long descriptor_list_getdents(struct call *call);

#endif
