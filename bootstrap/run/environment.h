/* What a run changes in the process for any program: [environment], and the program's name. */
#ifndef BERTH_RUN_ENVIRONMENT_H
#define BERTH_RUN_ENVIRONMENT_H

#include "berth.h"

/* [environment] and the name are each in force from the begin call to the matching end call. */
berth_status environment_begin(berth_runtime *runtime);
void environment_end(berth_runtime *runtime);
void program_name_begin(const char *name);
void program_name_end(void);
/* The value that the variable would have without any [environment]. Settings expand to this. */
const char *environment_original(const char *name);

#endif
