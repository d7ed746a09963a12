/* Libraries of which the process has one instance. They are opened once and never closed. */
#ifndef BERTH_SHARED_H
#define BERTH_SHARED_H

#include "berth.h"

#include <stdbool.h>

struct shared {
    struct shared *next;
    void *handle;
    struct link_map *map;
    const void *hash_table; /* its GNU one, or NULL */
    const char *path;       /* the name by which glibc knows it */
    bool global;            /* in the host's global scope, so images need not name it */
    char name[];
};

bool is_shared_by_default(const char *name);

/* Finds the host's instance of a library, and loads nothing. *out is NULL if the host has none. */
berth_status shared_find(const char *name, struct shared **out);
/* Opens the library from `path`, or as the system would if that is NULL. */
berth_status shared_open(const char *name, const char *path, struct shared **out);
/* Searches the library and its dependencies. */
void *shared_symbol(const struct shared *shared, const char *name, const char *version);
/* What ld.so would take in place of the library's symbol: the host's copy of a variable, or a
 * function that it has replaced. NULL if there is none. */
void *shared_interposer(const struct shared *shared, const char *name, const char *version);

#endif
