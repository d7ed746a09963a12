/* What a run changes in the process for any program: [environment], and the program's name. */
#ifndef BERTH_RUN_ENVIRONMENT_H
#define BERTH_RUN_ENVIRONMENT_H

#include "berth.h"

/* Each is in force from its begin to its end. */
berth_status environment_begin(berth_runtime *runtime);
void environment_end(berth_runtime *runtime);
void program_name_begin(const char *name);
void program_name_end(void);
/* The variable as it is beneath every [environment], which is what settings expand to. */
const char *environment_original(const char *name);

#endif
