/* Joining the layers, which cannot import from later ones. */
#ifndef BERTH_RUNTIME_WIRING_H
#define BERTH_RUNTIME_WIRING_H

#include <stdbool.h>

/* Installs the tables of hooks and resources, and the handlers that pass the process's forks and
 * exit on to contexts. It must precede the first context. Later calls do nothing. */
void wire_process(void);

#endif
