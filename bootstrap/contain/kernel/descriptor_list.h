/* What a context reads from /proc/self/fd and /dev/fd: its standard streams and the descriptors
 * that it knows, by its own numbers. The kernel would list the host's and the neighbours' too. */
#ifndef BERTH_CONTAIN_KERNEL_DESCRIPTOR_LIST_H
#define BERTH_CONTAIN_KERNEL_DESCRIPTOR_LIST_H

#include "call.h"

/* It has just opened that folder. Its copies of the descriptor are then known by their identity. */
void descriptor_list_note(struct context *context, int number);

/* Serves getdents64, for any folder. */
long folder_read(struct call *call);

#endif
