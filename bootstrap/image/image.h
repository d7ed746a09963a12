/* The records of linking: an image, the job that says what to link, and the set of images that
 * results. */
#ifndef BERTH_IMAGE_IMAGE_H
#define BERTH_IMAGE_IMAGE_H

#include "base/kept_file.h"
#include "base/list.h"
#include "berth.h"
#include "glibc/static_tls.h"
#include "module.h"
#include "object/object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An image is a rewritten copy of an object in a file of its own. glibc matches by inode, so it
 * serves one module at a time. It is never changed once written: a forked child may map it. */
struct image {
    struct module *module; /* the one that it serves now; its thunks read this */
    uint64_t serial;
    struct kept_file file;
    char *name;       /* the path that glibc opens; no other image ever has it */
    char *shown_name; /* what dladdr, debuggers and sanitizers see; glibc frees it */
    char *glibc_name; /* glibc's own string, which other threads may still be comparing */
    struct link_map *map;
    uintptr_t base;
    uintptr_t mapped;     /* the start of its latest mapping */
    uint64_t thunks;      /* where the thunks for all hooks are, if it has them all; otherwise 0 */
    uint64_t spare;       /* where the job's spare code is */
    unsigned traits;      /* of the hooks that it imports */
    bool own_symbols;     /* its definitions differ from the object's */
    bool redirects;       /* some of them lie in other modules */
    bool without_code;    /* the object's pages are mapped over the gaps after linking */
    bool defers;          /* berth applies the relocations, but for those in the two lists */
    struct list kept;     /* the indexes in DT_RELA of those that are left to glibc */
    struct list kept_plt; /* the same for DT_JMPREL */
};

struct link_job {
    struct list fresh; /* the private modules to link, the root first */
    struct list scope; /* all that they see, in the order of lookup */
    /* The context's earlier modules that hold the one instance of a unique symbol which a fresh
     * module defines too. */
    struct list unique_owners;
    bool needs_scope_image; /* the scope is more than the root and what that needs */
    /* These three are set if the context is contained. `spare_code` gives the bytes that an image
     * needs for code that is written after linking, within a jump's reach; or SIZE_MAX if memory
     * ran out. */
    const struct module *libc;
    void *(*libc_symbol)(const struct module *libc, const char *name, const char *version);
    size_t (*spare_code)(struct object *object);
    bool in_executable; /* the context runs an executable */

    bool lazy;       /* undefined functions may stay so until they are called */
    bool host_first; /* the host's symbols come before the scope */
    bool cache;      /* the images may come from the cache, and be kept there */
};

/* The images that one dlopen links. The cache keeps them together, since they name each other. */
struct image_set {
    void *handle;
    uint64_t *signature; /* all that the images' contents depend on */
    size_t signature_length;
    void *anchor; /* a mapping that only keeps its file in being; or NULL */
    char *folder; /* of temporary files, until they are linked; NULL for files in memory */
    size_t bytes;
    unsigned generation;        /* of the cache, which a fork changes */
    uint64_t thread;            /* the serial of the thread whose descriptors its names refer to */
    struct tls_span static_tls; /* what its dlopen has taken */
    unsigned last_used;
    bool cached;
    bool lazy;
    bool in_use;
    size_t count;
    struct image images[]; /* as job->fresh, then the scope's image if there is one */
};

/* The string by which an image names a dependency; NULL if it leaves it to the global scope. */
static inline const char *image_dependency_name(const struct module *dependency) {
    if (dependency->sharing == BERTH_MODULE_PRIVATE)
        return dependency->image->name;
    return dependency->shared->global ? NULL : dependency->shared->path;
}

#endif
