/* Making one context's module serve another. */
#ifndef BERTH_CONTEXT_IMPORTS_H
#define BERTH_CONTEXT_IMPORTS_H

#include "berth.h"
#include "context.h"

/* Adds the provider's module of that name to `context`, which then holds the provider. The caller
 * holds `context`. */
berth_status context_import(struct context *context, struct context *provider, const char *name);

#endif
