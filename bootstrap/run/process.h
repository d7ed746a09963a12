/* Running a program as a process of its own, with the libraries that berth has resolved. */
#ifndef BERTH_RUN_PROCESS_H
#define BERTH_RUN_PROCESS_H

#include "berth.h"
#include "program.h"

/* The exit code is process_wait's. */
berth_status process_run(const struct program *program, char *const *argv, int *exit_code);

#endif
