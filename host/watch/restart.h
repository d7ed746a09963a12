/* Starting afresh when an old version will not go. */
#ifndef BERTH_WATCH_RESTART_H
#define BERTH_WATCH_RESTART_H

/* Notes how the process was started, before any program has changed that. */
void restart_prepare(void);
/* Starts the command afresh in this process. */
_Noreturn void restart(char **command);

#endif
