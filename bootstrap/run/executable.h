/* Lending the process's state to an executable, one at a time. */
#ifndef BERTH_RUN_EXECUTABLE_H
#define BERTH_RUN_EXECUTABLE_H

#include "berth.h"
#include "context/context.h"
#include "image/initializers.h"
#include "image/module.h"

#include <stdbool.h>

bool executable_claim_process(void);
void executable_release_process(void);
berth_status executable_begin(struct module *module, struct arguments arguments,
                              const char *started_as, bool final);
void executable_end(struct context *context, bool abrupt);

#endif
