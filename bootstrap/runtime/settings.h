/* Reading a runtime's settings, as it opens. */
#ifndef BERTH_RUNTIME_SETTINGS_H
#define BERTH_RUNTIME_SETTINGS_H

#include "berth.h"

/* Fills in the runtime's `config`, `folders` and `distrust`. */
berth_status runtime_read_settings(berth_runtime *runtime, const berth_runtime_options *options);

#endif
