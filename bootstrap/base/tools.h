/* Detecting a debugging tool that the process runs under. */
#ifndef BERTH_BASE_TOOLS_H
#define BERTH_BASE_TOOLS_H

#include <stdbool.h>

bool running_on_valgrind(void);

#endif
