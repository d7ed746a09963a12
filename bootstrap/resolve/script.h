/* #! scripts. The program is the interpreter, so it gets the search paths like any other. */
#ifndef BERTH_RESOLVE_SCRIPT_H
#define BERTH_RESOLVE_SCRIPT_H

#include "base/list.h"
#include "berth.h"
#include "context/context.h"
#include "resolution.h"

/* Adds a script's words to the prefix, which is the interpreter's file and then its argv up to the
 * script's name. `typed` is the name that the user gave, and `name` the one that was searched. */
berth_status script_add_words(struct context *context, struct list *prefix, const char *typed,
                              const char *name, const struct resolution *script);

#endif
