/* The calls by which an executable opens, copies and closes descriptors. */
#ifndef BERTH_HOOKS_EXECUTABLE_DESCRIPTORS_H
#define BERTH_HOOKS_EXECUTABLE_DESCRIPTORS_H

#include "image/hook.h"

extern const struct hook descriptor_hooks[];

#endif
