/* Letting the host's libc and other shared libraries free and resize a context's blocks, as getline
 * does. Their calls of the allocator are diverted for good, once a contained context needs that. */
#ifndef BERTH_CONTAIN_LIBC_SHARED_FREES_H
#define BERTH_CONTAIN_LIBC_SHARED_FREES_H

#include "berth.h"
#include "context/resource.h"

/* Its step diverts the shared libraries that a context comes to use. */
extern const struct resource shared_library_resource;

berth_status shared_frees_prepare(void);

#endif
