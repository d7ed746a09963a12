/* glibc's own libraries, and finding symbols in the host. */
#ifndef BERTH_GLIBC_LIBRARIES_H
#define BERTH_GLIBC_LIBRARIES_H

#include <stdbool.h>

/* glibc's own libraries, libgcc_s and sanitizer runtimes, which only the system supplies. */
bool is_runtime_library(const char *name);
bool is_glibc_library(const char *name);
bool is_sanitizer_runtime(const char *name);

/* The handle of libc, or NULL if memory has run out. */
void *libc_handle(void);
/* libc's own dlopen: AddressSanitizer's refuses RTLD_DEEPBIND. */
void *libc_dlopen(const char *path, int flags);
/* The host's dlopen and dlclose. No fork comes in the middle of any of these three. */
void *host_dlopen(const char *path, int flags);
void host_dlclose(void *handle);

/* dlsym or dlvsym, leaving no message for the host's next dlerror. */
void *quiet_lookup(void *handle, const char *name, const char *version);
/* Searches the host's global scope. */
void *host_symbol(const char *name, const char *version);
/* The host's definition of one of libc's symbols, if that is not libc's own; otherwise NULL. */
void *host_override(const char *name);
/* Before 2.40, a thread's first use of a late module's TLS descriptor overwrites vector registers.
 */
bool tls_descriptors_lose_registers(void);

#endif
