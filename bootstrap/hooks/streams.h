/* Streams that would keep a module's buffer or call its functions. */
#ifndef BERTH_HOOKS_STREAMS_H
#define BERTH_HOOKS_STREAMS_H

#include "context/resource.h"
#include "image/hook.h"

extern const struct hook stream_hooks[];
extern const struct resource stream_resource;

#endif
