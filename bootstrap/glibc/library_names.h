/* The names of glibc's own libraries, which must match its dynamic linker. They are a macro, so
 * that the audit module can use them too. */
#ifndef BERTH_GLIBC_LIBRARY_NAMES_H
#define BERTH_GLIBC_LIBRARY_NAMES_H

#include <gnu/lib-names.h>

#define GLIBC_LIBRARY_NAMES                                                                        \
    "libc.so.6", "libm.so.6", LD_SO, "libdl.so.2", "libpthread.so.0", "librt.so.1",                \
        "libutil.so.1", "libmvec.so.1", "libanl.so.1", "libresolv.so.2", "libnsl.so.1",            \
        "libnss_files.so.2", "libnss_dns.so.2", "libnss_compat.so.2", "libnss_hesiod.so.2",        \
        "libthread_db.so.1", "libc_malloc_debug.so.0", "libBrokenLocale.so.1"

#endif
