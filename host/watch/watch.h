/* berth run --watch */
#ifndef BERTH_WATCH_WATCH_H
#define BERTH_WATCH_WATCH_H

#include "options.h"

int command_watch(const struct options *options);

#endif
