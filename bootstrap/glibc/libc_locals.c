/* The shared block is `in_force`, a thread-local variable of berth's. Each variable's offset in
 * libc's block is learned from the host's libc, since the copies are made from the same file. If
 * one is not found, containment is refused. */
#include "libc_locals.h"

#include "base/macros.h"
#include "libraries.h"
#include "machine.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <netdb.h>
#include <resolv.h>
#include <string.h>

enum {
    BELOW_ZERO = 128, /* a table of characters has entries from -128 to 255 */
    CHARACTERS = 384
};

static struct {
    struct __locale_struct locale;
    unsigned short classes[CHARACTERS];
    int lower[CHARACTERS];
    int upper[CHARACTERS];
    struct __res_state resolver;
} neutral LARGE;

#define NEUTRAL_LOCALS                                                                             \
    NULL, NULL, &neutral.locale, neutral.classes + BELOW_ZERO, neutral.upper + BELOW_ZERO,         \
        neutral.lower + BELOW_ZERO, &neutral.resolver

static THREAD_LOCAL _Alignas(16) struct libc_locals in_force = {NEUTRAL_LOCALS};

/* The variables' offsets in libc's thread-local block, and the global locale's offset in libc. */
static struct {
    size_t error, host_error, locale, classes, lower, upper, resolver;
    uintptr_t global_locale;
} offsets;

/* Copies the "C" locale and its tables into `neutral`, which serves outside all contexts. */
static void fill_neutral(void) {
    neutral.locale = *newlocale(LC_ALL_MASK, "C", NULL);
    memcpy(neutral.classes, neutral.locale.__ctype_b - BELOW_ZERO, sizeof neutral.classes);
    memcpy(neutral.lower, neutral.locale.__ctype_tolower - BELOW_ZERO, sizeof neutral.lower);
    memcpy(neutral.upper, neutral.locale.__ctype_toupper - BELOW_ZERO, sizeof neutral.upper);
}

/* Gives the offset of libc's pointer to the thread's locale. No function gives its address, so this
 * looks for the word that uselocale sets. With LC_GLOBAL_LOCALE set, that word also shows where the
 * global locale lies. */
static size_t find_locale(char *block, size_t size) {
    struct link_map *map = NULL;
    size_t offset = 0;
    locale_t before = uselocale(&neutral.locale);
    while (offset < size && *(void **)(void *)(block + offset) != &neutral.locale)
        offset += sizeof(void *);
    uselocale(LC_GLOBAL_LOCALE);
    if (offset < size && dlinfo(libc_handle(), RTLD_DI_LINKMAP, &map) == 0)
        offsets.global_locale = *(uintptr_t *)(void *)(block + offset) - map->l_addr;
    uselocale(before);
    return offset;
}

bool libc_locals_prepare(size_t size) {
    char *block = NULL;
    if (size > sizeof in_force.rest || dlinfo(libc_handle(), RTLD_DI_TLS_DATA, &block) || !block)
        return false;
    fill_neutral();
    const void *variables[] = {&errno,
                               &h_errno,
                               block + find_locale(block, size),
                               __ctype_b_loc(),
                               __ctype_tolower_loc(),
                               __ctype_toupper_loc(),
                               quiet_lookup(libc_handle(), "__resp", "GLIBC_PRIVATE")};
    size_t *places[] = {&offsets.error, &offsets.host_error, &offsets.locale,  &offsets.classes,
                        &offsets.lower, &offsets.upper,      &offsets.resolver};
    for (size_t i = 0; i < COUNT(places); i++)
        if ((*places[i] = (uintptr_t)variables[i] - (uintptr_t)block) >= size)
            return false;
    return true;
}

ptrdiff_t libc_locals_place(size_t offset) {
    const struct {
        size_t offset;
        const void *place;
    } places[] = {{offsets.error, &errno},
                  {offsets.host_error, &h_errno},
                  {offsets.locale, &in_force.locale},
                  {offsets.classes, &in_force.classes},
                  {offsets.lower, &in_force.lower},
                  {offsets.upper, &in_force.upper},
                  {offsets.resolver, &in_force.resolver}};
    const char *place = (const char *)in_force.rest + offset;
    for (size_t i = 0; i < COUNT(places); i++)
        if (places[i].offset == offset)
            place = places[i].place;
    return place - (const char *)__builtin_thread_pointer();
}

bool libc_locals_are_found(void *(*find)(const void *copy, const char *name), const void *copy) {
    static const char *const names[] = {"__ctype_b_loc", "__ctype_toupper_loc",
                                        "__ctype_tolower_loc"};
    const void *places[] = {&in_force.classes, &in_force.upper, &in_force.lower};
    for (size_t i = 0; i < COUNT(names); i++)
        if (((void *(*)(void))as_function(find(copy, names[i])))() != places[i])
            return false;
    return true;
}

struct libc_locals *libc_locals_current(void) {
    return &in_force;
}

void libc_locals_renew(void) {
    static const struct libc_locals outside = {NEUTRAL_LOCALS};
    memcpy(&in_force, &outside, offsetof(struct libc_locals, rest));
}

struct libc_locals *libc_locals_switch(struct libc_locals *next) {
    struct libc_locals *previous = in_force.home;
    if (previous == next)
        return previous;
    if (previous)
        *previous = in_force;
    if (next)
        in_force = *next;
    else
        libc_locals_renew();
    return previous;
}

struct libc_locals *libc_locals_enter(struct libc_locals *next, const void *owner, uintptr_t base) {
    locale_t global = (locale_t)(base + offsets.global_locale);
    if (RARELY(!next->locale)) {
        next->owner = owner;
        next->home = next;
        next->locale = global;
        next->classes = NULL;
        next->resolver = next->resolver ? next->resolver : &neutral.resolver;
    }
    struct libc_locals *previous = libc_locals_switch(next);
    if (RARELY(in_force.classes != global->__ctype_b) && in_force.locale == global) {
        in_force.classes = global->__ctype_b;
        in_force.lower = global->__ctype_tolower;
        in_force.upper = global->__ctype_toupper;
    }
    return previous;
}

bool libc_locals_lack_resolver(void) {
    return in_force.resolver == &neutral.resolver;
}
