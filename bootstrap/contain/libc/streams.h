/* The streams that a context opens. */
#ifndef BERTH_CONTAIN_LIBC_STREAMS_H
#define BERTH_CONTAIN_LIBC_STREAMS_H

#include "context/context.h"
#include "image/hook.h"

#include <stdio.h>
#include <sys/types.h>

hook_family contained_stream_hooks;

/* Makes a stream over a descriptor that the context has just opened its own; NULL if that fails. */
FILE *stream_own(struct context *context, FILE *stream, pid_t child);

#endif
