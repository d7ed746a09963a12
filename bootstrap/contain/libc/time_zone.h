/* Local time by a context's own TZ. */
#ifndef BERTH_CONTAIN_LIBC_TIME_ZONE_H
#define BERTH_CONTAIN_LIBC_TIME_ZONE_H

#include "image/hook.h"

hook_family own_time_zone_hooks;

#endif
