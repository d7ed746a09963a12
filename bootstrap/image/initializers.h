/* Calling a module's constructors and destructors. */
#ifndef BERTH_IMAGE_INITIALIZERS_H
#define BERTH_IMAGE_INITIALIZERS_H

#include "module.h"

/* What constructors are called with: argc, argv and envp. */
struct arguments {
    int count;
    char **words;
    char **environment; /* for constructors */
};

/* An executable's preinit array, which comes before its libraries' constructors. */
void module_run_early_constructors(const struct module *module, struct arguments arguments);
void module_run_constructors(const struct module *module, struct arguments arguments);
void module_run_destructors(const struct module *module);
/* Frees what a private libstdc++ would otherwise leak, after its destructors. */
void module_free_runtime(const struct module *module);

#endif
