/* Signals all the processes below this one. The caller should be a subreaper, so that they stay
 * below it when their parents end. */
#ifndef BERTH_WATCH_DESCENDANTS_H
#define BERTH_WATCH_DESCENDANTS_H

#include <stdbool.h>

/* False, with nothing sent, if /proc cannot tell which they are. */
bool descendants_signal(int number);

#endif
