/* A shared object's entry point. That is a function like main or, in the instance form, a
 * berth_program descriptor with functions to create, run and destroy an instance. */
#ifndef BERTH_RUN_ENTRY_H
#define BERTH_RUN_ENTRY_H

#include "berth.h"
#include "image/initializers.h"
#include "image/module.h"
#include "program.h"

#include <stdbool.h>

berth_status program_find_entry(struct program *program);
/* For the instance form, once the program is linked. Checks that the descriptor is sound, and that
 * the services that it names exist. */
berth_status program_check_descriptor(const struct program *program);

/* A run of the instance form. */
struct instance {
    const struct berth_program_descriptor *descriptor;
    const void **tables;
    void *self;
    bool created;
};

berth_status instance_prepare(struct instance *instance, struct module *module);
int instance_run(struct instance *instance, struct arguments arguments);
/* Calls `destroy` if the instance was created. A second call does nothing. */
void instance_destroy(void *instance);

#endif
