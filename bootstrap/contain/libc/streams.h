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

/* For a libc that has just been started. */
void own_streams_begin(struct context *context);
/* For a run, which buffers its output as a process does. */
void own_streams_begin_run(struct context *context);

/* See struct containment. */
void own_streams_flush(struct context *context);

/* The copy's stdout, in the state of this resource. */
static inline FILE *own_output(const struct context *context) {
    return *(FILE **)resource_state(context, &own_stream_resource);
}

/* As a call ends, in its frame: writes out what it has printed, so that no later stop loses that.
 */
void own_output_flush(struct context *context, struct member *member);

#endif
