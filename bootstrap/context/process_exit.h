/* Finishing the contexts that are still loaded when the process exits. */
#ifndef BERTH_CONTEXT_PROCESS_EXIT_H
#define BERTH_CONTEXT_PROCESS_EXIT_H

/* Registers berth's exit handler. Call it once. */
void watch_for_process_exit(void);

#endif
