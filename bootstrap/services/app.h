/* The application's environment. */
#ifndef BERTH_SERVICES_APP_H
#define BERTH_SERVICES_APP_H

#include "berth_app.h"

berth_app_service app_service(const berth_runtime *runtime);

#endif
