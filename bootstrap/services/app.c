/* Answers the app service from the runtime's settings. The strings are not copied: they belong to
 * the runtime's config. */
#include "app.h"

#include "berth_app.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "services.h"

#include <string.h>

static const struct config *config_of(const berth_app_service *self) {
    return &SERVICES_OF(self, app)->context->runtime->config;
}

static const char *property(const berth_app_service *self, const char *key) {
    return key ? config_value(config_of(self), "properties", key) : NULL;
}

static const char *property_key(const berth_app_service *self, size_t index) {
    const struct config *config = config_of(self);
    for (size_t i = 0; i < config->count; i++)
        if (strcmp(config->settings[i]->section, "properties") == 0 && index-- == 0)
            return config->settings[i]->key;
    return NULL;
}

berth_app_service app_service(const berth_runtime *runtime) {
    const struct config *config = &runtime->config;
    const char *version = config_value(config, "app", "version");
    return (berth_app_service){.size = sizeof(berth_app_service),
                               .name = config_app_name(config),
                               .version = version ? version : "",
                               .folder = config->app_folder ? config->app_folder : "",
                               .berth_version = berth_version(),
                               .property = property,
                               .property_key = property_key};
}
