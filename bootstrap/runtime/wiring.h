/* Joining the layers: the tables of hooks and resources, and berth's own fork and exit handlers. */
#ifndef BERTH_RUNTIME_WIRING_H
#define BERTH_RUNTIME_WIRING_H

#include <stdbool.h>

/* Does that once, before the process's first context. */
void wire_process(void);

#endif
