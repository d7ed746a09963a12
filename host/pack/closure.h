/* A **closure** is a module with all the libraries that it needs, as a process would find them.
 * This part lists one, and says which of its libraries belong in the pack. */
#ifndef BERTH_PACK_CLOSURE_H
#define BERTH_PACK_CLOSURE_H

#include "pack.h"

struct module {
    char *name;
    char *path; /* NULL if it is missing */
    char *problem;
    struct buffer bytes; /* if a loader has given those */
    uint32_t traits;
    uint32_t glibc_version;
    size_t thread_local_size;
    size_t needed_by; /* an index in the closure */
    bool is_glibcs;
    bool is_wanted; /* it is to be packed, and so is something that needs it */
};

struct closure {
    struct module *modules; /* the root first; a library stands once for each that needs it */
    size_t count;
    berth_status status;
};

/* The result has at least the root, whose `path` is NULL if it was not found. */
struct closure closure_of(const struct pack *pack, const char *name, bool is_program);
void closure_free(struct closure *closure);
bool is_needed_by_wanted(const struct closure *closure, const struct module *module);
bool is_graphics_driver(const char *name);
bool is_left_to_system(const struct pack *pack, const struct module *module);

#endif
