/* --with-libc: takes glibc into a pack, with the files that it opens by itself. */
#ifndef BERTH_PACK_GLIBC_H
#define BERTH_PACK_GLIBC_H

#include "pack.h"

#include <gnu/lib-names.h>

#define LINKER_PLACE "lib/" LD_SO

void take_glibc(struct pack *pack);

#endif
