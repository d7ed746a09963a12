/* The libraries that the process was started with through LD_PRELOAD, /etc/ld.so.preload or ld.so's
 * --preload, whatever has become of those since. */
#ifndef BERTH_GLIBC_PRELOADS_H
#define BERTH_GLIBC_PRELOADS_H

#include <stdbool.h>

bool has_preloads(void);
/* The host's definition of a symbol, if that is a preloaded library's; otherwise NULL. */
void *preloaded_symbol(const char *name);

#endif
