/* Taking modules with their libraries. A program's note has the place of each that it needs.
 * Whatever is loaded later finds them by name, through the links in lib/. */
#ifndef BERTH_PACK_LIBRARIES_H
#define BERTH_PACK_LIBRARIES_H

#include "pack.h"

/* These two take what the loaders find for a name, and give its entry. */
struct pack_entry *take_program(struct pack *pack, const char *name, bool runs_in_context);
/* Gives NULL if it is left to the system, or if it is not found and need not be. */
struct pack_entry *take_library(struct pack *pack, const char *name, bool is_required);
/* Takes what an entry needs, if it is a module. */
void take_needs_of(struct pack *pack, struct pack_entry *entry, bool is_required);
/* The same for each entry that has not had that. */
void take_needs_of_all(struct pack *pack, bool is_required);
/* Gives the entry that name in lib/, unless it is taken. */
void offer_library(struct pack *pack, const char *name, const struct pack_entry *entry);
/* Adds the links, and reports what is missing. */
void finish_libraries(struct pack *pack);

#endif
