#include "thread_locale.h"

#include "libraries.h"
#include "machine.h"

#include <ctype.h>
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <stddef.h>

/* From the thread's own address, since libc's thread-local data is static. */
static struct {
    ptrdiff_t locale;
    ptrdiff_t classes;
    ptrdiff_t lower;
    ptrdiff_t upper;
} offsets;

static ptrdiff_t offset_of(const void *variable) {
    return (const char *)variable - (char *)current_thread();
}

/* Only the locale's has no function that gives its address. It is the one that uselocale sets. */
static void find_offsets(void) {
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
}

bool thread_locale_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_offsets);
    return offsets.locale != 0;
}

locale_t thread_locale_exchange(locale_t locale) {
    char *thread = current_thread();
    locale_t before = *(locale_t *)(thread + offsets.locale);
    *(locale_t *)(thread + offsets.locale) = locale;
    const unsigned short **classes = (const unsigned short **)(thread + offsets.classes);
    /* The three tables come from one category, so they change together. */
    if (*classes != locale->__ctype_b) {
        *classes = locale->__ctype_b;
        *(const int **)(thread + offsets.lower) = locale->__ctype_tolower;
        *(const int **)(thread + offsets.upper) = locale->__ctype_toupper;
    }
    return before;
}
