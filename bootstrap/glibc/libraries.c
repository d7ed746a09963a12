/* Recognizes the system's libraries by their names, and wraps dlopen, dlclose and dlsym. A library
 * of glibc's that library_names.h lacks would be taken for an ordinary one. */
#include "libraries.h"

#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "library_names.h"
#include "machine.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <gnu/libc-version.h>
#include <string.h>

static bool starts_with_any(const char *name, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (starts_with(name, prefixes[i]))
            return true;
    return false;
}

bool is_sanitizer_runtime(const char *name) {
    static const char *const prefixes[] = {"libasan.so", "libtsan.so", "liblsan.so", "libubsan.so",
                                           "libclang_rt."};
    return starts_with_any(name, prefixes, COUNT(prefixes));
}

bool is_glibc_library(const char *name) {
    static const char *const names[] = {GLIBC_LIBRARY_NAMES};
    return is_one_of(name, names, COUNT(names));
}

bool is_runtime_library(const char *name) {
    return is_glibc_library(name) || strcmp(name, "libgcc_s.so.1") == 0 ||
           is_sanitizer_runtime(name);
}

void *libc_handle(void) {
    static _Atomic(void *) handle;
    if (!handle)
        handle = host_dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    return handle;
}

void *libc_dlopen(const char *path, int flags) {
    static _Atomic(void *) function;
    if (!function && libc_handle())
        function = dlsym(libc_handle(), "dlopen");
    forks_hold_off();
    void *handle =
        function ? ((void *(*)(const char *, int))as_function(function))(path, flags) : NULL;
    forks_allow();
    return handle;
}

void *host_dlopen(const char *path, int flags) {
    forks_hold_off();
    void *handle = dlopen(path, flags);
    forks_allow();
    return handle;
}

void host_dlclose(void *handle) {
    forks_hold_off();
    dlclose(handle);
    forks_allow();
}

void *quiet_lookup(void *handle, const char *name, const char *version) {
    void *address = version ? dlvsym(handle, name, version) : dlsym(handle, name);
    if (!address)
        dlerror();
    return address;
}

void *host_symbol(const char *name, const char *version) {
    return quiet_lookup(RTLD_DEFAULT, name, version);
}

void *host_override(const char *name) {
    void *in_libc = libc_handle() ? quiet_lookup(libc_handle(), name, NULL) : NULL;
    void *in_host = in_libc ? host_symbol(name, NULL) : NULL;
    return in_host == in_libc ? NULL : in_host;
}

bool tls_descriptors_lose_registers(void) {
    return MACHINE_HAD_CARELESS_TLS_DESCRIPTORS && strverscmp(gnu_get_libc_version(), "2.40") < 0;
}
