/* A shared object's entry point, and the instance form. */
#ifndef BERTH_RUN_ENTRY_H
#define BERTH_RUN_ENTRY_H

#include "berth.h"
#include "image/initializers.h"
#include "image/module.h"
#include "program.h"

#include <stdbool.h>

berth_status program_find_entry(struct program *program);
/* Once it is linked: the instance form's descriptor is sound, and its services exist. */
berth_status program_check_descriptor(const struct program *program);

/* The instance form's life. */
struct instance {
    const struct berth_program_descriptor *descriptor;
    const void **tables;
    void *self;
    bool created;
};

berth_status instance_prepare(struct instance *instance, struct module *module);
int instance_run(struct instance *instance, struct arguments arguments);
void instance_destroy(void *instance);

#endif
