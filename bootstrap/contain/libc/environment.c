/* As in libc, only changes take the lock, and what a reader may have is never freed. */
#include "environment.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/macros.h"
#include "base/text.h"
#include "config.h"
#include "contain/heap/allocation.h"
#include "contain/heap/heap.h"
#include "context/context.h"
#include "context/modules.h"
#include "context/resource.h"
#include "context/runtime.h"
#include "elf/file.h"
#include "elf/symbols.h"
#include "glibc/relro.h"
#include "hooks/common/own_path.h"
#include "image/copies.h"
#include "image/hook.h"
#include "image/image.h"
#include "image/module.h"
#include "machine.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct environment {
    pthread_mutex_t lock;
    char **array; /* berth's latest; the code may have put another in its place */
    size_t capacity;
};

static struct environment *state_of(const struct context *context) {
    return resource_state(context, &environment_resource);
}

static size_t count_of(char *const *variables) {
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

static bool make_room(struct context *context, char *const *variables, size_t count) {
    struct environment *own = state_of(context);
    if (own->array && variables == own->array && count + 1 < own->capacity)
        return true;
    size_t capacity = count + count / 2 + 8;
    char **array = heap_allocate_zeroed(heap_of(context), capacity * sizeof *array);
    for (size_t i = 0; array && i < count; i++)
        array[i] = variables[i];
    if (array) {
        context->environment = own->array = array;
        own->capacity = capacity;
    }
    return array != NULL;
}

static bool copy_hosts(struct context *context) {
    char **hosts = libc_environment();
    size_t count = count_of(hosts);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += strlen(hosts[i]) + 1;
    char *next = heap_allocate(heap_of(context), size);
    if (!next || !make_room(context, hosts, count))
        return false;
    for (char **entry = context->environment; *entry; entry++) {
        const char *text = *entry;
        next = stpcpy(*entry = next, text) + 1;
    }
    context->has_environment = true;
    return true;
}

static THREAD_LOCAL const struct context *volatile changing;

/* True, with the lock held, once the context has an environment. */
static bool begin_change(struct context *context) {
    pthread_mutex_lock(&state_of(context)->lock);
    changing = context;
    if (context->has_environment || copy_hosts(context))
        return true;
    changing = NULL;
    pthread_mutex_unlock(&state_of(context)->lock);
    return false;
}

static int end_change(struct context *context, bool is_made) {
    changing = NULL;
    pthread_mutex_unlock(&state_of(context)->lock);
    return is_made ? 0 : -1;
}

char **environment_of(struct context *context) {
    if (context->modules.executable)
        return libc_environment();
    if (!context->has_environment && begin_change(context))
        end_change(context, true);
    return context->has_environment ? context->environment : libc_environment();
}

static bool has_name(const char *entry, const char *name, size_t length) {
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

static bool put(struct context *context, char *entry) {
    size_t length = strcspn(entry, "=");
    size_t count = count_of(context->environment);
    size_t at = 0;
    while (at < count && !has_name(context->environment[at], entry, length))
        at++;
    if (at == count && !make_room(context, context->environment, count))
        return false;
    if (at == count)
        context->environment[count + 1] = NULL;
    context->environment[at] = entry;
    return true;
}

static bool is_name(const char *name) {
    errno = name && *name && !strchr(name, '=') ? errno : EINVAL;
    return name && *name && !strchr(name, '=');
}

static int set(struct context *context, const char *name, const char *value, int replaces) {
    if (!is_name(name) || !begin_change(context))
        return -1;
    const char *old = environment_value(context->environment, name);
    if (old && (!replaces || strcmp(old, value) == 0))
        return end_change(context, true);
    char *entry = heap_allocate(heap_of(context), strlen(name) + strlen(value) + 2);
    if (entry)
        stpcpy(stpcpy(stpcpy(entry, name), "="), value);
    return end_change(context, entry && put(context, entry));
}

static char *hook_getenv(const struct module *caller, const char *name) {
    return environment_value(environment_of(caller->context), name);
}

static char *hook_secure_getenv(const struct module *caller, const char *name) {
    return getauxval(AT_SECURE) ? NULL : hook_getenv(caller, name);
}

static int hook_setenv(const struct module *caller, const char *name, const char *value,
                       int replaces) {
    return set(caller->context, name, value, replaces);
}

static int hook_unsetenv(const struct module *caller, const char *name) {
    if (!is_name(name) || !begin_change(caller->context))
        return -1;
    char **kept = caller->context->environment;
    for (char **entry = kept; entry && *entry; entry++)
        if (!has_name(*entry, name, strlen(name)))
            *kept++ = *entry;
    if (kept)
        *kept = NULL;
    return end_change(caller->context, true);
}

static int hook_putenv(const struct module *caller, char *entry) {
    if (!strchr(entry, '='))
        return hook_unsetenv(caller, entry);
    return begin_change(caller->context) ? end_change(caller->context, put(caller->context, entry))
                                         : -1;
}

static int hook_clearenv(const struct module *caller) {
    if (!begin_change(caller->context))
        return -1;
    caller->context->environment = NULL;
    return end_change(caller->context, true);
}

#define OWN(symbol, handler)                                                                       \
    WITH_CALLER(symbol, handler, .traits = TRAIT_USES_ENVIRONMENT,                                 \
                .flags = HOOK_NOT_IN_EXECUTABLES | HOOK_LEAVES_NOTHING)

void environment_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        OWN("getenv", hook_getenv),
        OWN("secure_getenv", hook_secure_getenv),
        OWN("__secure_getenv", hook_secure_getenv),
        OWN("setenv", hook_setenv),
        OWN("unsetenv", hook_unsetenv),
        OWN("putenv", hook_putenv),
        OWN("clearenv", hook_clearenv),
    };
    hooks_add(table, rows, COUNT(rows));
}

/* The variable has another address in each context, so no image can have that in it. */
static bool bind_variable(struct context *context, const struct module *module) {
    static const char *const names[] = {"environ", "__environ", "_environ"};
    const struct elf *elf = module_elf(module);
    size_t position = 0;
    if (!relro_protect(module->base, elf->segments, elf->segment_count, PROT_READ | PROT_WRITE))
        return false;
    for (const Elf64_Rela *each; (each = elf_next_reference(elf, &position));) {
        const Elf64_Sym *symbol = elf_symbol(elf, ELF64_R_SYM(each->r_info));
        uint64_t type = ELF64_R_TYPE(each->r_info);
        if (symbol->st_shndx == SHN_UNDEF &&
            (type == RELOCATION_GOT || type == RELOCATION_ADDRESS) &&
            is_one_of(elf_symbol_name(elf, symbol), names, COUNT(names)) && !elf->text_relocations)
            *(char ****)(module->base + each->r_offset) = &context->environment;
    }
    return relro_protect(module->base, elf->segments, elf->segment_count, PROT_READ);
}

/* A run has put [environment] in force in the host's, which an older copy lacks. */
static bool add_settings(struct context *context) {
    const struct config *config = &context->runtime->config;
    bool whole = true;
    for (size_t i = 0; i < config->count; i++)
        if (strcmp(config->settings[i]->section, "environment") == 0)
            whole &= set(context, config->settings[i]->key, config->settings[i]->value, true) == 0;
    return whole;
}

static berth_status give_environment(struct context *context, const struct batch *batch) {
    bool whole = !batch->is_program || !context->has_environment || add_settings(context);
    for (size_t i = 0; whole && !batch->job.in_executable && i < batch->job.fresh.count; i++) {
        const struct module *module = batch->job.fresh.items[i];
        unsigned traits = module->image->traits;
        if (traits & (TRAIT_USES_ENVIRONMENT | TRAIT_SETS_VARIABLES))
            whole = begin_change(context) && end_change(context, true) == 0 &&
                    (!(traits & TRAIT_SETS_VARIABLES) || bind_variable(context, module));
    }
    return whole ? BERTH_OK : fail(BERTH_LIMIT, "the context has no memory for its environment");
}

static void forget_environment(struct context *context) {
    context->has_environment = false;
    context->environment = NULL;
}

static void unlock_environment(struct context *context) {
    pthread_mutex_init(&state_of(context)->lock, NULL);
}

/* Another thread may be waiting for the lock, where it cannot be stopped. */
static void abandon_change(struct context *context) {
    if (changing == context)
        end_change(context, false);
}

/* Its variables lie in the heap. */
struct saved_environment {
    struct environment state;
    char **variables;
    bool has_any;
};

static berth_status save_environment(struct context *context, void **saved) {
    struct saved_environment now = {*state_of(context), context->environment,
                                    context->has_environment};
    return save_bytes(saved, &now, sizeof now);
}

static berth_status restore_environment(struct context *context, void *argument) {
    const struct saved_environment *saved = argument;
    *state_of(context) = saved->state;
    context->environment = saved->variables;
    context->has_environment = saved->has_any;
    return BERTH_OK;
}

const struct resource environment_resource = {
    RESOURCE_STATE(struct environment), .is_contained = true,
    .linked = give_environment,         .free = forget_environment,
    .save = save_environment,           .restore = restore_environment,
    .after_jump = abandon_change,       .after_fork = unlock_environment};
