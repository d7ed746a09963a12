/* The entry point is chosen from the file's symbols, before any of its code runs. It is the one
 * that was named, or else berth_program, main or NAME_main, in that order. */
#include "entry.h"

#include "base/error.h"
#include "base/paths.h"
#include "base/text.h"
#include "berth_app.h"
#include "config.h"
#include "context/context.h"
#include "context/runtime.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "image/initializers.h"
#include "image/module.h"
#include "object/object.h"
#include "program.h"
#include "services/registry.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DESCRIPTOR "berth_program"

static bool is_function(const struct elf *elf, const char *name) {
    const Elf64_Sym *symbol = elf_find(elf, name, NULL);
    const Elf64_Phdr *load = symbol ? elf_segment_holding(elf, symbol->st_value, 1) : NULL;
    unsigned type = symbol ? ELF64_ST_TYPE(symbol->st_info) : STT_OBJECT;
    return type != STT_OBJECT && type != STT_TLS && load && (load->p_flags & PF_X);
}

/* "my-tool.so.1" gives "my_tool_main". */
static char *main_named_after(const char *file) {
    char *name = text_format("%.*s_main", (int)strcspn(file, "."), file);
    for (char *at = name; at && *at; at++)
        if (isascii(*at) && !isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

static berth_status choose(struct program *program, const char *entry) {
    program->instance_form = strcmp(entry, DESCRIPTOR) == 0;
    return (program->entry = strdup(entry)) ? BERTH_OK : fail_memory();
}

static berth_status choose_by_file_name(struct program *program, const struct object *object) {
    const char *file = basename(object->path);
    char *whole = main_named_after(file);
    if (!whole)
        return fail_memory();
    const char *plain = starts_with(file, "lib") ? whole + 3 : whole;
    const char *entry = is_function(&object->elf, plain) ? plain : whole;
    berth_status status =
        is_function(&object->elf, entry)
            ? choose(program, entry)
            : fail(BERTH_BAD_MODULE,
                   "cannot run %s: no entry point; it exports none of " DESCRIPTOR ", main and %s\n"
                   "name one with --entry or [app] entry",
                   path_for_people(object->path), plain);
    free(whole);
    return status;
}

berth_status program_find_entry(struct program *program) {
    const struct object *object = program->driver.plan.root->object;
    const struct elf *elf = &object->elf;
    const char *given = program->options.entry;
    if (!given)
        given = config_value(&program->context->runtime->config, "app", "entry");
    if ((!given || strcmp(given, DESCRIPTOR) == 0) && elf_find(elf, DESCRIPTOR, NULL))
        return choose(program, DESCRIPTOR);
    if (is_function(elf, given ? given : "main"))
        return choose(program, given ? given : "main");
    if (!given)
        return choose_by_file_name(program, object);
    return fail(BERTH_BAD_MODULE, "cannot run %s: no entry point; %s is %s",
                path_for_people(object->path), given,
                elf_find(elf, given, NULL) ? "not a function" : "not among its exports");
}

berth_status program_check_descriptor(const struct program *program) {
    const struct module *module = program->driver.plan.root;
    const berth_program_descriptor *descriptor = module_symbol(module, DESCRIPTOR, NULL);
    const char *name = path_for_people(module->object->path);
    if (elf_find(module_elf(module), DESCRIPTOR, NULL)->st_size < sizeof *descriptor ||
        descriptor->size < sizeof *descriptor || !descriptor->run)
        return fail(BERTH_BAD_MODULE,
                    "cannot run %s: " DESCRIPTOR " needs its size and a run function, in a "
                    "constant initializer",
                    name);
    if (descriptor->size > sizeof *descriptor)
        return fail(BERTH_BAD_MODULE, "cannot run %s: its " DESCRIPTOR " is too new for berth %s",
                    name, berth_version());
    for (const char *const *service = descriptor->services; service && *service; service++)
        if (!service_exists(module->context->runtime, *service))
            return fail(BERTH_BAD_MODULE,
                        "cannot run %s: it needs the service %s, which is missing", name, *service);
    return BERTH_OK;
}

berth_status instance_prepare(struct instance *instance, struct module *module) {
    instance->descriptor = module_symbol(module, DESCRIPTOR, NULL);
    const char *const *names = instance->descriptor->services;
    size_t count = 0;
    while (names && names[count])
        count++;
    if (!(instance->tables = calloc(count + 1, sizeof *instance->tables)))
        return fail_memory();
    for (size_t i = 0; i < count; i++)
        if (!(instance->tables[i] = service_for_module(module, names[i])))
            return fail(BERTH_BAD_MODULE, "cannot run %s: %s", module->name, berth_error());
    return BERTH_OK;
}

int instance_run(struct instance *instance, struct arguments arguments) {
    const berth_program_descriptor *descriptor = instance->descriptor;
    int refusal = descriptor->create ? descriptor->create(instance->tables, &instance->self) : 0;
    if (refusal)
        return refusal;
    instance->created = true;
    return descriptor->run(instance->self, arguments.count, arguments.words);
}

void instance_destroy(void *argument) {
    struct instance *instance = argument;
    bool due = instance->created && instance->descriptor->destroy;
    instance->created = false;
    if (due)
        instance->descriptor->destroy(instance->self);
}
