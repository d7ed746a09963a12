/* Streams that would keep a module's buffer or call its functions. */
#ifndef BERTH_HOOKS_STREAMS_H
#define BERTH_HOOKS_STREAMS_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <stdio.h>

hook_family stream_hooks;
extern const struct resource stream_resource;
/* Puts stdin, stdout or stderr back if it is that stream. */
void forget_standard_stream(const FILE *stream);
/* fopencookie, for a stream that is cut off from the context's functions when that goes. */
FILE *open_cookie(struct context *context, void *inner, const char *mode,
                  cookie_io_functions_t functions);

#endif
