/* A contained context's streams are its own libc's. These hooks deal with the two that concern the
 * host: a stream that the host has lent it, and a stdout that it shares with the host. */
#ifndef BERTH_CONTAIN_LIBC_STREAMS_H
#define BERTH_CONTAIN_LIBC_STREAMS_H

#include "context/resource.h"
#include "image/hook.h"

#include <stdio.h>

struct context;
struct member;

hook_family contained_stream_hooks;
extern const struct resource own_stream_resource;

/* Sets up the stdout of a copy of libc that has just been started. */
void own_streams_begin(struct context *context);
/* Gives that stdout a buffer again for a run, whose output is buffered as a process's is. */
void own_streams_begin_run(struct context *context);

/* Writes out what the context's streams hold: `flush` of struct containment. After a stop it does
 * so only if the host has caused that. */
void own_streams_flush(struct context *context);

/* Writes out what a call has printed, so that no later stop loses that. It is called as the call
 * ends, inside its frame. */
void own_output_flush(struct context *context, struct member *member);

#endif
