/* Finding an OpenMP team between exit() and the frame that it would return to. */
#ifndef BERTH_CONTEXT_OPENMP_H
#define BERTH_CONTEXT_OPENMP_H

#include "context.h"

#include <stdbool.h>

/* Whether the calling thread is in a team of several threads that has begun since its innermost
 * frame. */
bool openmp_team_is_in_the_way(const struct context *context);

#endif
