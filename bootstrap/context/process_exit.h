/* Contexts that are still loaded when the process exits. */
#ifndef BERTH_CONTEXT_PROCESS_EXIT_H
#define BERTH_CONTEXT_PROCESS_EXIT_H

void watch_for_process_exit(void);

#endif
