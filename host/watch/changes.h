/* Waits for changes to a set of files, which need not exist yet. */
#ifndef BERTH_WATCH_CHANGES_H
#define BERTH_WATCH_CHANGES_H

#include <stdbool.h>

bool changes_open(void);
void changes_close(void);
/* Adds a file to the set. False if it was there already. Any thread may call this. */
bool changes_follow(const char *path);
/* Waits for a change, and then for the writes to settle. Gives the file's name. */
const char *changes_wait(void);

#endif
