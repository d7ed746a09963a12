/* Reading a runtime's settings. */
#ifndef BERTH_RUNTIME_SETTINGS_H
#define BERTH_RUNTIME_SETTINGS_H

#include "berth.h"

berth_status runtime_read_settings(berth_runtime *runtime, const berth_runtime_options *options);

#endif
