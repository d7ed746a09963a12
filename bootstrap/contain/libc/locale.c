#include "locale.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/locked_list.h"
#include "base/macros.h"
#include "base/text.h"
#include "context/context.h"
#include "context/frame.h"
#include "context/resource.h"
#include "environment.h"
#include "glibc/abandoning.h"
#include "hooks/common/own_path.h"
#include "image/hook.h"
#include "image/module.h"
#include "libc_objects.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

struct own_locale {
    struct __locale_struct current; /* a copy of one of the next */
    struct list made; /* each once, until the unload, since threads may be using any */
};

static const struct category {
    int number;
    const char *name;
} categories[] = {{LC_CTYPE, "LC_CTYPE"},
                  {LC_NUMERIC, "LC_NUMERIC"},
                  {LC_TIME, "LC_TIME"},
                  {LC_COLLATE, "LC_COLLATE"},
                  {LC_MONETARY, "LC_MONETARY"},
                  {LC_MESSAGES, "LC_MESSAGES"},
                  {LC_PAPER, "LC_PAPER"},
                  {LC_NAME, "LC_NAME"},
                  {LC_ADDRESS, "LC_ADDRESS"},
                  {LC_TELEPHONE, "LC_TELEPHONE"},
                  {LC_MEASUREMENT, "LC_MEASUREMENT"},
                  {LC_IDENTIFICATION, "LC_IDENTIFICATION"}};

static struct own_locale *state_of(const struct context *context) {
    return resource_state(context, &locale_resource);
}

/* For "C", newlocale gives a constant of libc's. */
void locale_begin(struct context *context) {
    state_of(context)->current = *newlocale(LC_ALL_MASK, "C", NULL);
}

static void free_locales(struct context *context) {
    for (void *locale; locked_pop(&state_of(context)->made, &locale);)
        freelocale(locale);
    locale_begin(context);
}

static berth_status save_locale(struct context *context, void **saved) {
    return save_bytes(saved, locale_of(context), sizeof *locale_of(context));
}

static berth_status restore_locale(struct context *context, void *saved) {
    *locale_of(context) = *(locale_t)saved;
    return BERTH_OK;
}

const struct resource locale_resource = {RESOURCE_STATE(struct own_locale),
                                         .is_contained = true,
                                         .free = free_locales,
                                         .reset = free_locales,
                                         .save = save_locale,
                                         .restore = restore_locale};

static const char *name_in(locale_t locale, int category) {
    return nl_langinfo_l(_NL_LOCALE_NAME(category), locale);
}

static const char *name_from_environment(struct context *context, const char *category) {
    const char *const variables[] = {"LC_ALL", category, "LANG"};
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *name = environment_value(environment_of(context), variables[i]);
        if (name && *name)
            return name;
    }
    return "C";
}

/* newlocale on a copy of `base`, with "" taken from the context's environment. */
static locale_t derive(struct context *context, int mask, const char *name, locale_t base) {
    bool is_named = !name || *name;
    locale_t result = base ? duplocale(base) : newlocale(LC_ALL_MASK, "C", NULL);
    mask = mask == 1 << LC_ALL ? LC_ALL_MASK : mask;
    for (size_t i = 0; result && i < (is_named ? 1 : COUNT(categories)); i++) {
        locale_t next = is_named
                            ? newlocale(mask, name, result)
                            : newlocale(mask & 1 << categories[i].number,
                                        name_from_environment(context, categories[i].name), result);
        if (!next)
            freelocale(result);
        result = next;
    }
    return result;
}

static bool is_same(locale_t a, locale_t b) {
    for (size_t i = 0; i < COUNT(categories); i++)
        if (strcmp(name_in(a, categories[i].number), name_in(b, categories[i].number)) != 0)
            return false;
    return true;
}

static bool make_current(struct context *context, locale_t locale) {
    struct own_locale *own = state_of(context);
    locale_t kept = NULL;
    lock();
    for (size_t i = 0; i < own->made.count && !kept; i++)
        kept = is_same(own->made.items[i], locale) ? own->made.items[i] : NULL;
    kept = kept || !list_push(&own->made, locale) ? kept : locale;
    if (kept)
        own->current = *kept;
    unlock();
    if (kept != locale)
        freelocale(locale);
    uselocale(uselocale(NULL)); /* which renews this thread's tables of characters */
    return kept != NULL;
}

static const char *name_of_all(locale_t locale) {
    struct text text = {0};
    bool is_uniform = true;
    for (size_t i = 0; i < COUNT(categories); i++) {
        is_uniform &= strcmp(name_in(locale, categories[i].number), name_in(locale, LC_CTYPE)) == 0;
        text_add(&text, "%s%s=%s", i ? ";" : "", categories[i].name,
                 name_in(locale, categories[i].number));
    }
    const char *name = is_uniform    ? name_in(locale, LC_CTYPE)
                       : text.failed ? NULL
                                     : text_intern(text.data);
    free(text.data);
    return name;
}

static const char *hook_setlocale(const struct module *caller, int category, const char *name) {
    struct context *context = caller->context;
    if (category < 0 || category > LC_IDENTIFICATION) {
        errno = EINVAL;
        return NULL;
    }
    locale_t locale = name ? derive(context, 1 << category, name, locale_of(context)) : NULL;
    if (name && (!locale || !make_current(context, locale)))
        return NULL;
    return category == LC_ALL ? name_of_all(locale_of(context))
                              : name_in(locale_of(context), category);
}

static locale_t hook_uselocale(const struct module *caller, locale_t locale) {
    locale_t own = locale_of(caller->context);
    /* Outside a frame, nothing would give the thread the host's locale back. */
    bool is_in_frame = innermost_frame() && innermost_frame()->context == caller->context;
    locale_t before = uselocale(locale == LC_GLOBAL_LOCALE && is_in_frame ? own : locale);
    return before == own ? LC_GLOBAL_LOCALE : before;
}

static void discard_locale(struct context *context, struct libc_object *object) {
    (void)context;
    freelocale(object->key);
}

static locale_t own_locale(struct context *context, locale_t locale) {
    static const struct libc_object_kind kind = {discard_locale};
    return locale && libc_object_add(context, (struct libc_object){&kind, locale}) ? locale : NULL;
}

static void hook_freelocale(const struct module *caller, locale_t locale) {
    probe_read(locale); /* libc would fault with all locales locked */
    if (!libc_object_take(caller->context, locale).is_saved)
        freelocale(locale);
}

static locale_t hook_newlocale(const struct module *caller, int mask, const char *name,
                               locale_t base) {
    locale_t locale = own_locale(caller->context, derive(caller->context, mask, name, base));
    if (locale && base)
        hook_freelocale(caller, base);
    return locale;
}

static locale_t hook_duplocale(const struct module *caller, locale_t locale) {
    bool is_own = locale == LC_GLOBAL_LOCALE && !caller->context->modules.executable;
    return own_locale(caller->context, duplocale(is_own ? locale_of(caller->context) : locale));
}

#define OF_LIBRARIES(symbol, handler)                                                              \
    WITH_CALLER(symbol, handler, .flags = HOOK_NOT_IN_EXECUTABLES | HOOK_LEAVES_NOTHING)

void locale_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        OF_LIBRARIES("setlocale", hook_setlocale),   OF_LIBRARIES("uselocale", hook_uselocale),
        OF_LIBRARIES("__uselocale", hook_uselocale), PASSING("newlocale", hook_newlocale),
        PASSING("__newlocale", hook_newlocale),      PASSING("duplocale", hook_duplocale),
        PASSING("__duplocale", hook_duplocale),      PASSING("freelocale", hook_freelocale),
        PASSING("__freelocale", hook_freelocale),
    };
    hooks_add(table, rows, COUNT(rows));
}
