/* The service through which a program adds loaders and services. */
#ifndef BERTH_SERVICES_CONTAINER_SERVICE_H
#define BERTH_SERVICES_CONTAINER_SERVICE_H

#include "berth_app.h"

extern const berth_container_service container_service;

#endif
