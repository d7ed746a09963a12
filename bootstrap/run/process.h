/* Running a program as a process of its own, with the libraries that berth has resolved. */
#ifndef BERTH_RUN_PROCESS_H
#define BERTH_RUN_PROCESS_H

#include "berth.h"
#include "program.h"

/* *exit_code is the status as a shell would give it, or -1 if that is lost. Under BERTH_RUN_FINAL
 * this returns only on failure. */
berth_status process_run(const struct program *program, char *const *argv, int *exit_code);

#endif
