/* Turns C++ and Rust symbols into names as people write them. A name is the qualified name alone,
 * with "<...>" for template arguments. The runtimes' own demanglers cannot serve: a C host has
 * none, and a context's may have crashed. */
#ifndef BERTH_BASE_DEMANGLE_H
#define BERTH_BASE_DEMANGLE_H

#include "text.h"

/* A symbol that is not mangled, or has a form that is not known here, is added unchanged. */
void text_add_demangled(struct text *text, const char *symbol);

#endif
