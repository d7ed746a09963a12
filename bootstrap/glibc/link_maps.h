/* Reading and changing the dynamic linker's records of loaded modules. */
#ifndef BERTH_GLIBC_LINK_MAPS_H
#define BERTH_GLIBC_LINK_MAPS_H

#include <link.h>
#include <stdbool.h>

/* Gives the module another name for dladdr, debuggers and sanitizers, and returns the old one.
 * Other threads may be comparing either, so neither may be freed while the module is loaded. */
char *link_map_rename(struct link_map *map, char *name);
/* Has debuggers read the list of modules again. */
void link_maps_tell_debugger(void);

/* Visits the GOT entries through which one of glibc's libraries reaches variables. */
void link_map_visit_variables(const struct link_map *map,
                              void (*visit)(const char *name, void **entry, void *user),
                              void *user);
/* Sets the access to those entries. False also if the library is not laid out as expected. */
bool link_map_protect(const struct link_map *map, int access);

#endif
