/* A module is one entry of a context: a private instance of an object, a library shared with the
 * host, or a name for another context's module. */
#ifndef BERTH_MODULE_H
#define BERTH_MODULE_H

#include "base/list.h"
#include "base/text.h"
#include "berth.h"
#include "elf/file.h"
#include "object/object.h"
#include "shared.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct context;
struct image;
struct link_map;

enum module_stage {
    MODULE_LINKED,
    MODULE_CONSTRUCTING,
    MODULE_READY,
    MODULE_FAILED,
    MODULE_CLOSED /* by dlclose */
};

struct module {
    struct context *context;
    char *name;     /* as it was asked for; absolute if it is a path */
    char *spelling; /* of a path, as it was asked for, if that differs from the name */
    berth_sharing sharing;
    struct object *object;    /* of a private module; a shared one has it only while planned */
    struct shared *shared;    /* of a shared module */
    struct module *target;    /* of an imported module; never itself imported */
    struct module *requester; /* the first module that needed it, or NULL */
    struct module *group;     /* the root of the load that added it */
    struct module **needed;   /* one for each DT_NEEDED; never imported entries, but targets */
    size_t needed_count;

    /* Set by linking. */
    struct image *image;
    struct link_map *map;
    uintptr_t base;
    void *pristine; /* writable data as linked; see pristine.c */

    /* Kept by context/ and load/. */
    _Atomic(struct module *) next;
    _Atomic(enum module_stage) stage;
    _Atomic pthread_t constructor; /* the thread, while MODULE_CONSTRUCTING */
    unsigned opens;                /* dlopens that have had no dlclose */
    uint32_t load_flags;           /* with which the host has loaded it */
    struct list uses;              /* the modules that it is bound to without needing them */
    bool knows_uses;
    bool awaits_destructors;
    atomic_bool pinned;                /* no dlclose can close it */
    atomic_bool stays_mapped;          /* something may point into it even after its destructors */
    bool marked;                       /* by a walk under the lock */
    struct module *constructed_before; /* the next in the chain of `construction.latest` */
};

struct module *module_new(struct context *context, const char *name, berth_sharing sharing);
void module_free(struct module *module);

static inline struct module *module_real(struct module *module) {
    return module->target ? module->target : module;
}
static inline const struct elf *module_elf(const struct module *module) {
    return &module->object->elf;
}

static inline bool module_is_findable(const struct module *module) {
    return module->stage < MODULE_FAILED;
}
/* The path of the module's real file, or the label of its bytes. */
const char *module_path(const struct module *module);
/* Adds "NAME, needed by PATH, needed by PATH". */
void module_add_chain(struct text *text, const char *name, const struct module *requester);

/* What one of its DT_NEEDED names stands for, or NULL. */
struct module *module_dependency(const struct module *module, const char *name);
bool module_contains(const struct module *module, uintptr_t address);
/* Whether it exports the symbol. It need not be linked. */
bool module_defines(const struct module *module, const char *name, const char *version);
/* Whether a request for `name` means this module. */
bool module_answers_to(const struct module *module, const char *name);
/* Whether ld.so would take a path that is spelled this way for the private module, without looking
 * at the file. */
bool module_answers_to_path(const struct module *module, const char *spelling);
/* The address of what the module itself exports under that name, or NULL. It may run an IFUNC
 * resolver, and gives a thread-local variable's address in the calling thread. */
void *module_symbol(const struct module *module, const char *name, const char *version);
/* The calling thread's block of its thread-local variables, or NULL if it has none. */
void *module_thread_data(const struct module *module);
/* Appends the module and all that it needs, breadth first, leaving out what the list has. */
bool module_add_closure(struct list *modules, struct module *root);
/* Appends all that the list's modules need, from position `first` on. */
bool modules_add_needed(struct list *modules, size_t first);
/* Completes module->uses, given the scope in which it was linked. False if memory ran out. */
bool module_find_uses(struct module *module, const struct list *scope);

#endif
