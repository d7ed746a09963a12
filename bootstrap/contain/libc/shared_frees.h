/* Letting the host's libc and other shared libraries free and resize a context's blocks, as getline
 * does. Their calls of the allocator are diverted for good, once a contained context needs that. */
#ifndef BERTH_CONTAIN_LIBC_SHARED_FREES_H
#define BERTH_CONTAIN_LIBC_SHARED_FREES_H

#include "berth.h"
#include "context/resource.h"

/* Diverts each shared library that a context comes to use, as the context's modules are linked. */
extern const struct resource shared_library_resource;

/* Diverts the host's libc. Only the first call that succeeds does anything. */
berth_status shared_frees_prepare(void);

#endif
