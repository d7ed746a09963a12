/* The calls by which an executable opens, copies and closes descriptors. */
#ifndef BERTH_HOOKS_EXECUTABLE_DESCRIPTORS_H
#define BERTH_HOOKS_EXECUTABLE_DESCRIPTORS_H

#include "image/hook.h"

hook_family descriptor_hooks;

#endif
