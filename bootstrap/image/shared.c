/* Opens shared libraries with the host's dlopen, and remembers each by name. The list only grows,
 * so it needs no lock. */
#include "shared.h"

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "glibc/complaints.h"
#include "glibc/libraries.h"
#include "glibc/link_maps.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static _Atomic(struct shared *) opened;

/* A private libgomp crashes when unloaded under its thread pool, and uses up static TLS. The
 * vDSO has no file. */
bool is_shared_by_default(const char *name) {
    return is_runtime_library(name) || starts_with(name, "libgomp.so") ||
           starts_with(name, "linux-vdso.so");
}

void *shared_symbol(const struct shared *shared, const char *name, const char *version) {
    void *address = quiet_lookup(shared->handle, name, version);
    void *override = address ? host_override(name) : NULL;
    return override && address == quiet_lookup(libc_handle(), name, version) ? override : address;
}

void *shared_interposer(const struct shared *shared, const char *name, const char *version) {
    void *in_host = host_symbol(name, NULL);
    void *own = in_host ? quiet_lookup(shared->handle, name, NULL) : NULL;
    bool answers =
        own && own != in_host &&
        (!version || host_symbol(name, version) == in_host || definition_is_unversioned(in_host));
    return answers ? in_host : NULL;
}

static struct shared *known(const char *name) {
    struct shared *shared = opened;
    while (shared && strcmp(shared->name, name) != 0)
        shared = shared->next;
    return shared;
}

/* Two threads may both add a name; the entries are then equal. */
static berth_status add(const char *name, void *handle, struct shared **out) {
    size_t size = strlen(name) + 1;
    struct shared *shared = calloc(1, sizeof *shared + size);
    if (!shared)
        return fail_memory();
    memcpy(shared->name, name, size);
    shared->handle = handle;
    shared->global = is_runtime_library(name);
    dlinfo(handle, RTLD_DI_LINKMAP, &shared->map);
    shared->hash_table = link_map_hash_table(shared->map);
    shared->path = shared->map->l_name;
    shared->next = opened;
    while (!atomic_compare_exchange_weak(&opened, &shared->next, shared)) {
    }
    *out = shared;
    return BERTH_OK;
}

/* Only the system's runtime libraries join the host's global scope. Any other would be seen from
 * there by every context. */
static int scope_flag(const char *name) {
    return is_runtime_library(name) ? RTLD_GLOBAL : RTLD_LOCAL;
}

/* Gives `otherwise` unless the system was the cause of dlopen's failure. dlerror sets errno. */
static berth_status explain_failure(berth_status otherwise) {
    errno = 0;
    const char *complaint = dlerror();
    int error = errno;
    complaint = complaint ? complaint : "out of memory";
    if (complaint_kind(complaint) == COMPLAINT_NO_MEMORY)
        error = ENOMEM;
    if (error == ENOMEM || error == EMFILE || error == ENFILE) {
        errno = error;
        return fail_system("%s", complaint);
    }
    return fail(error && is_failure_to_look(error) ? BERTH_SYSTEM : otherwise, "%s", complaint);
}

berth_status shared_find(const char *name, struct shared **out) {
    if ((*out = known(name)))
        return BERTH_OK;
    void *handle = host_dlopen(name, RTLD_LAZY | RTLD_NOLOAD | scope_flag(name));
    if (handle)
        return add(name, handle, out);
    errno = 0;
    /* Taking a lack of memory for the library's absence would load a second instance beside the
     * host's. */
    return dlerror() && errno == ENOMEM ? fail_memory() : BERTH_OK;
}

berth_status shared_open(const char *name, const char *path, struct shared **out) {
    if ((*out = known(name)))
        return BERTH_OK;
    /* Such a runtime ends the process if it is opened after the start. */
    if (is_sanitizer_runtime(name) && !strstr(name, "ubsan"))
        return fail(BERTH_BAD_MODULE,
                    "a sanitizer's runtime must be there when the process starts; build the host "
                    "with the same -fsanitize, or name %s in LD_PRELOAD",
                    name);
    void *handle = strcmp(name, LIBC_SO) == 0 ? libc_handle() : NULL;
    if (!handle)
        handle = host_dlopen(path ? path : name, RTLD_NOW | scope_flag(name));
    if (!handle)
        return explain_failure(path ? BERTH_BAD_MODULE : BERTH_NOT_FOUND);
    return add(name, handle, out);
}
