/* Reading and changing the dynamic linker's records of loaded modules. */
#ifndef BERTH_GLIBC_LINK_MAPS_H
#define BERTH_GLIBC_LINK_MAPS_H

#include "base/macros.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives the module another name for dladdr, debuggers and sanitizers, and returns the old one.
 * Other threads may be comparing either, so neither may be freed while the module is loaded. */
char *link_map_rename(struct link_map *map, char *name);
/* Has debuggers read the list of modules again. */
void link_maps_tell_debugger(void);

/* Visits the GOT entries through which one of glibc's libraries reaches variables. */
void link_map_visit_variables(const struct link_map *map,
                              void (*visit)(const char *name, void **entry, void *user),
                              void *user);
/* Sets the access to the library's RELRO pages, where those entries lie. False on failure, or if
 * the library is not laid out as expected. */
bool link_map_protect(const struct link_map *map, int access);

/* The name of an imported function, and the function that is to be called in its place. */
struct diversion {
    const char *name;
    any_function function;
};
/* Points the library's GOT entries for those imports at their replacements. False if the GOT cannot
 * be written. */
bool link_map_divert(const struct link_map *map, const struct diversion *diversions, size_t count);
/* A string that a dynamic entry names, such as the DT_NEEDED of that index; or NULL. */
const char *link_map_string(const struct link_map *map, int64_t tag, size_t index);
/* The library's GNU hash table, or NULL. */
const void *link_map_hash_table(const struct link_map *map);
/* Whether the definition at that address has no version, and so answers a request for any. */
bool definition_is_unversioned(const void *address);

/* dl_iterate_phdr, with no fork in the middle. */
int link_maps_iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *user);

struct library_range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool library_contains(struct library_range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

struct library_range library_range_of(const struct dl_phdr_info *library);
/* The range of the first library whose file name begins with `prefix`; empty if there is none. The
 * modules that berth has loaded do not count. */
struct library_range library_range_named(const char *prefix);
/* The range of that library's zeroed variables (.bss), where glibc keeps most of its hidden
 * state. */
struct library_range library_zeroed_data(const char *prefix);

/* Finds the ranges of libc, the dynamic linker and the vDSO. */
void system_libraries_find(void);
/* Whether the address is in one of those three. False until system_libraries_find has run. */
bool is_in_system_library(uintptr_t address);

#endif
