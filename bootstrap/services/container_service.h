/* The container service of berth_app.h, through which a program adds loaders and services to its
 * runtime. */
#ifndef BERTH_SERVICES_CONTAINER_SERVICE_H
#define BERTH_SERVICES_CONTAINER_SERVICE_H

#include "berth_app.h"

extern const berth_container_service container_service;

#endif
