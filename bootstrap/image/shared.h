/* Libraries of which the process has one instance. They are opened once and never closed. */
#ifndef BERTH_SHARED_H
#define BERTH_SHARED_H

#include "berth.h"

#include <stdbool.h>

struct shared {
    struct shared *next;
    void *handle;
    struct link_map *map;
    const char *path; /* the name by which glibc knows it */
    bool global;      /* in the host's global scope, so images need not name it */
    char name[];
};

bool is_shared_by_default(const char *name);
extern const char *const allocator_functions[]; /* ends with NULL */
bool is_allocator_function(const char *name);

/* The host's instance, if it has one. *out is NULL otherwise. */
berth_status shared_find(const char *name, struct shared **out);
/* Opens it from `path`, or as the system would if that is NULL. */
berth_status shared_open(const char *name, const char *path, struct shared **out);
/* Searches the library and its dependencies. */
void *shared_symbol(const struct shared *shared, const char *name, const char *version);

#endif
