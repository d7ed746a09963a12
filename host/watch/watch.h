/* berth run --watch, which reloads or restarts a program when its files change. */
#ifndef BERTH_WATCH_WATCH_H
#define BERTH_WATCH_WATCH_H

#include "options.h"

int command_watch(const struct options *options);

#endif
