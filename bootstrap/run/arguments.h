/* A program's own copy of its arguments and, for an executable, of the environment. */
#ifndef BERTH_RUN_ARGUMENTS_H
#define BERTH_RUN_ARGUMENTS_H

#include "berth.h"
#include "context/resource.h"
#include "image/initializers.h"
#include "program.h"

extern const struct resource argument_resource;

/* The context owns the copy, and gives it to its constructors. */
berth_status arguments_copy(const struct program *program, const char *const *argv,
                            struct arguments *out);

#endif
