/* The app service of berth_app.h: the app's name, version, folder and properties. */
#ifndef BERTH_SERVICES_APP_H
#define BERTH_SERVICES_APP_H

#include "berth_app.h"

/* The table for a context of that runtime. Its functions work only inside a struct services. */
berth_app_service app_service(const berth_runtime *runtime);

#endif
