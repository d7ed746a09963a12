/* lib/berth/services.so: berth's services for the plugins of a program that runs as a process. The
 * audit module loads it when one of them first calls berth_service. */
#include "app.h"
#include "launcher.h"
#include "options.h"

#include <pthread.h>

__attribute__((visibility("default"))) const void *berth_process_service(char **launcher,
                                                                         const char *name);

const void *berth_process_service(char **launcher, const char *name) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct options options;
    static struct app app;
    static berth_context *context;
    pthread_mutex_lock(&mutex);
    if (!app.options && launcher_read(&app, &options, launcher) && app_open(&app, NULL) == 0)
        berth_context_open(app.runtime, NULL, &context);
    const void *table = context ? berth_context_service(context, name, BERTH_RUN_SIGNALS) : NULL;
    pthread_mutex_unlock(&mutex);
    return table;
}
