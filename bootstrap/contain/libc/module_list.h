/* Hooks for two lists that the whole process shares: the modules that dl_iterate_phdr shows, and
 * the unwind tables that generated code registers. */
#ifndef BERTH_CONTAIN_LIBC_MODULE_LIST_H
#define BERTH_CONTAIN_LIBC_MODULE_LIST_H

#include "context/resource.h"
#include "image/hook.h"

hook_family module_list_hooks;
extern const struct resource unwind_table_resource;

#endif
