/* Classifying the dynamic linker's error messages. The linker has no error codes, and for some
 * failures it leaves errno unset or stale. A message that is not recognized is passed on to the
 * user as it is. */
#ifndef BERTH_GLIBC_COMPLAINTS_H
#define BERTH_GLIBC_COMPLAINTS_H

enum complaint {
    COMPLAINT_OTHER,
    COMPLAINT_NO_MEMORY, /* or no more mappings */
    COMPLAINT_NO_STATIC_TLS,
    COMPLAINT_UNDEFINED_SYMBOL
};

/* `message` is from dlerror. */
enum complaint complaint_kind(const char *message);

#endif
