/* Hooks for the streams that would keep a module's buffer or call its functions after an unload,
 * and for fclose. */
#ifndef BERTH_HOOKS_STREAMS_H
#define BERTH_HOOKS_STREAMS_H

#include "context/context.h"
#include "context/resource.h"
#include "image/hook.h"

#include <stdio.h>

hook_family stream_hooks;
extern const struct resource stream_resource;

#endif
