/* Running a program on the caller's thread, and ending the run as exit() ends a process. */
#ifndef BERTH_RUN_RUN_H
#define BERTH_RUN_RUN_H

#include "berth.h"
#include "context/resource.h"
#include "program.h"

/* Whether the context has run a program. */
extern const struct resource run_resource;

/* Loads, runs and ends a program that was begun TO_RUN. Only the program itself can be cancelled.
 */
berth_status program_run(struct program *program, const char *const *argv, int *exit_code);

#endif
