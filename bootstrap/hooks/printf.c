/* libc has one function for each conversion letter. Every registration is recorded here, so that an
 * unload can put the previous one back. register_printf_type needs no hook: libc calls its function
 * only for a conversion that asks for the type, and those go with the context. */
#include "printf.h"

#include "base/list.h"
#include "base/lock.h"
#include "base/macros.h"
#include "context/context.h"
#include "context/resource.h"
#include "glibc/printf_table.h"
#include "image/hook.h"
#include "image/module.h"

#include <printf.h>
#include <stdlib.h>

struct conversion {
    const struct context *context; /* NULL for one of the host's that lies beneath a context's */
    int letter;
    printf_function *print;
    printf_arginfo_size_function *describe;
};

static struct list conversions; /* the latest last */

static struct conversion *latest_locked(int letter) {
    for (size_t i = conversions.count; i--;)
        if (((struct conversion *)conversions.items[i])->letter == letter)
            return conversions.items[i];
    return NULL;
}

/* Records a conversion that the host has registered since a context last did. */
static bool note_hosts_locked(int letter, struct printf_conversion current) {
    const struct conversion *latest = latest_locked(letter);
    if (!current.print || (latest && latest->print == current.print))
        return true;
    struct conversion *hosts = malloc(sizeof *hosts);
    if (hosts)
        *hosts = (struct conversion){NULL, letter, current.print, current.describe};
    return list_push_owned(&conversions, hosts);
}

/* The latest of the other conversions for that letter takes over. */
static void remove_locked(struct conversion *conversion) {
    int letter = conversion->letter;
    note_hosts_locked(letter, printf_conversion_of((unsigned char)letter));
    list_remove(&conversions, conversion);
    free(conversion);
    const struct conversion *next = latest_locked(letter);
    register_printf_specifier(letter, next ? next->print : NULL, next ? next->describe : NULL);
}

static void remove_conversions(struct context *context) {
    lock();
    for (size_t i = conversions.count; i--;)
        if (((struct conversion *)conversions.items[i])->context == context)
            remove_locked(conversions.items[i]);
    unlock();
}

const struct resource printf_resource = {NO_RESOURCE_STATE, .undo = remove_conversions};

static int hook_printf_specifier(const struct module *caller, int letter, printf_function *print,
                                 printf_arginfo_size_function *describe) {
    struct conversion *conversion = malloc(sizeof *conversion);
    resource_use(caller->context, &printf_resource);
    struct printf_conversion current = printf_conversion_of((unsigned char)letter);
    lock();
    int result = conversion && note_hosts_locked(letter, current) && list_reserve(&conversions, 1)
                     ? register_printf_specifier(letter, print, describe)
                     : -1;
    if (result == 0) {
        *conversion = (struct conversion){caller->context, letter, print, describe};
        list_push(&conversions, conversion);
    }
    unlock();
    if (result != 0)
        free(conversion);
    return result;
}

void printf_hooks(struct hook_table *table) {
    const struct hook rows[] = {
        WITH_CALLER("register_printf_specifier", hook_printf_specifier),
        WITH_CALLER("register_printf_function", hook_printf_specifier),
    };
    hooks_add(table, rows, COUNT(rows));
}
