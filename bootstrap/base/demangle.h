/* C++ and Rust symbols as people write them. It gives the qualified name alone, and "<...>" for
 * template arguments. The runtimes' own demanglers cannot serve: a C host has none, and a context's
 * may have crashed. */
#ifndef BERTH_BASE_DEMANGLE_H
#define BERTH_BASE_DEMANGLE_H

#include "text.h"

/* Adds the symbol as it is if it is not mangled, or not in a form that is known here. */
void text_add_demangled(struct text *text, const char *symbol);

#endif
