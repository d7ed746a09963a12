#include "thread_locale.h"

#include "libraries.h"
#include "machine.h"

#include <ctype.h>
#include <dlfcn.h>
#include <locale.h>

static ptrdiff_t offset_of(const void *variable) {
    return (const char *)variable - (char *)current_thread();
}

/* Only the locale's has no function that gives its address. It is the one that uselocale sets. */
struct locale_offsets thread_locale_find(void) {
    struct locale_offsets offsets = {0};
    void **block = NULL;
    struct __locale_struct probe = *newlocale(LC_ALL_MASK, "C", NULL);
    offsets.classes = offset_of(__ctype_b_loc());
    offsets.lower = offset_of(__ctype_tolower_loc());
    offsets.upper = offset_of(__ctype_toupper_loc());
    dlinfo(libc_handle(), RTLD_DI_TLS_DATA, &block);
    locale_t before = uselocale(&probe);
    for (; block && !offsets.locale && offset_of(block) < 0; block++)
        offsets.locale = *block == &probe ? offset_of(block) : 0;
    uselocale(before);
    return offsets;
}
