/* Files that may not exist yet, followed with inotify. */
#ifndef BERTH_WATCH_CHANGES_H
#define BERTH_WATCH_CHANGES_H

#include <stdbool.h>

bool changes_open(void);
void changes_close(void);
/* Any thread may call this. False if it was followed already. */
bool changes_follow(const char *path);
/* Waits for a change, and then for the writes to settle. Gives the file's name. */
const char *changes_wait(void);

#endif
