/* Finding the libraries that were preloaded into the process by LD_PRELOAD, /etc/ld.so.preload or
 * ld.so's --preload. The answers hold even if those settings have changed since the start. */
#ifndef BERTH_GLIBC_PRELOADS_H
#define BERTH_GLIBC_PRELOADS_H

#include <stdbool.h>

bool has_preloads(void);
/* The host's definition of a symbol, if that is a preloaded library's; otherwise NULL. */
void *preloaded_symbol(const char *name);

#endif
