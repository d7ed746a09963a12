/* dl_iterate_phdr, as a contained context sees it. */
#ifndef BERTH_CONTAIN_LIBC_MODULE_LIST_H
#define BERTH_CONTAIN_LIBC_MODULE_LIST_H

#include "image/hook.h"

hook_family module_list_hooks;

#endif
