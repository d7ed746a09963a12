/* Takes modules into a pack with their libraries. An executable's note has the place of each
 * library that it needs. Whatever is loaded later finds libraries by name, through the links in
 * lib/. */
#ifndef BERTH_PACK_LIBRARIES_H
#define BERTH_PACK_LIBRARIES_H

#include "pack.h"

/* These two take what the loaders find for a name, and give its entry. */
struct pack_entry *take_program(struct pack *pack, const char *name, bool runs_in_context);
/* Returns NULL for a library of glibc's that is left to the system, and for one that is neither
 * found nor required. */
struct pack_entry *take_library(struct pack *pack, const char *name, bool is_required);
/* Takes what an entry needs, if it is a module. */
void take_needs_of(struct pack *pack, struct pack_entry *entry, bool is_required);
/* Calls take_needs_of for each entry that has not been examined. */
void take_needs_of_all(struct pack *pack, bool is_required);
/* Offers the entry for the link lib/NAME. It has no effect if that name has an entry already. */
void offer_library(struct pack *pack, const char *name, const struct pack_entry *entry);
/* Adds the links in lib/, and reports the libraries that are missing. */
void finish_libraries(struct pack *pack);

#endif
