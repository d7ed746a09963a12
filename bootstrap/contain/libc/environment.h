/* The environment and the locale with which a contained context begins. The environment is copied
 * into the context's heap as its first module is linked, and is its own libc's from then on. */
#ifndef BERTH_CONTAIN_LIBC_ENVIRONMENT_H
#define BERTH_CONTAIN_LIBC_ENVIRONMENT_H

#include "berth.h"
#include "context/resource.h"

#include <stdbool.h>

struct context;

extern const struct resource environment_resource;

/* Has the context begin with those variables and not the host's, also after each reset. */
berth_status environment_give(struct context *context, const char *const *variables);

/* Has the context begin in the locale that the host has now. */
berth_status environment_give_hosts_locale(struct context *context);
bool environment_is_given(const struct context *context);
/* See context_variable. */
const char *environment_first_value(const struct context *context, const char *name);

#endif
