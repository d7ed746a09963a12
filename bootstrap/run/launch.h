/* Programs that a loader runs itself. */
#ifndef BERTH_RUN_LAUNCH_H
#define BERTH_RUN_LAUNCH_H

#include "berth.h"
#include "context/resource.h"
#include "image/initializers.h"
#include "program.h"

extern const struct resource launch_resource;

berth_status launch_run(struct program *program, struct arguments arguments, int *exit_code);

#endif
