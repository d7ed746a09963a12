/* Recognizing the libraries that only the system supplies, opening libraries, and finding symbols
 * in the host. */
#ifndef BERTH_GLIBC_LIBRARIES_H
#define BERTH_GLIBC_LIBRARIES_H

#include <stdbool.h>

/* True for glibc's own libraries, libgcc_s and sanitizer runtimes: only the system supplies
 * them. */
bool is_runtime_library(const char *name);
bool is_glibc_library(const char *name);
bool is_sanitizer_runtime(const char *name);

/* The handle of libc, or NULL if memory has run out. */
void *libc_handle(void);
/* libc's own dlopen, since AddressSanitizer's wrapper refuses RTLD_DEEPBIND. It holds forks off. */
void *libc_dlopen(const char *path, int flags);
/* dlopen and dlclose as the host has them, with any wrappers. They hold forks off. */
void *host_dlopen(const char *path, int flags);
void host_dlclose(void *handle);

/* dlsym or dlvsym, leaving no message for the host's next dlerror. */
void *quiet_lookup(void *handle, const char *name, const char *version);
/* Searches the host's global scope. */
void *host_symbol(const char *name, const char *version);
/* The host's definition of one of libc's symbols, if that is not libc's own; otherwise NULL. */
void *host_override(const char *name);
/* Whether glibc overwrites vector registers at a thread's first use of a TLS descriptor of a module
 * that was loaded late. On x86-64 it does so before 2.40. */
bool tls_descriptors_lose_registers(void);

#endif
