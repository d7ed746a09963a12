/* The modules and the unwind tables of the process, as a contained context sees and adds to them.
 */
#ifndef BERTH_CONTAIN_LIBC_MODULE_LIST_H
#define BERTH_CONTAIN_LIBC_MODULE_LIST_H

#include "context/resource.h"
#include "image/hook.h"

hook_family module_list_hooks;
extern const struct resource unwind_table_resource;

#endif
