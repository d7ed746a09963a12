/* Finds glibc's tables of printf conversions by searching libc's zeroed data for the two variables
 * that point at them. */
#include "printf_table.h"

#include "arch/pages.h"
#include "link_maps.h"

#include <gnu/lib-names.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

/* glibc has one block with two tables of 256 functions, and a variable that points at each. */
enum {
    LETTERS = UCHAR_MAX + 1
};

struct tables {
    printf_arginfo_size_function *describe[LETTERS];
    printf_function *print[LETTERS];
};

static const struct tables *tables;

static bool has_word(struct library_range data, uintptr_t value) {
    const uintptr_t *word = (const uintptr_t *)data.start;
    while ((uintptr_t)(word + 1) <= data.end && *word != value)
        word++;
    return (uintptr_t)(word + 1) <= data.end;
}

static bool is_mapped(uintptr_t address) {
    return msync((void *)page_down(address), 1, MS_ASYNC) == 0;
}

/* Looks for two variables whose values are one table apart. Other pairs may be that far apart too,
 * so this registers a mark for the letter 0, which no format can have, and checks for the mark. */
static void find_tables(void) {
    struct library_range data = library_zeroed_data(LIBC_SO);
    printf_function *mark = (printf_function *)as_function(&tables);
    register_printf_specifier(0, mark, NULL);
    for (const uintptr_t *word = (const uintptr_t *)data.start;
         !tables && (uintptr_t)(word + 1) <= data.end; word++)
        if (*word && has_word(data, *word + offsetof(struct tables, print)) &&
            is_mapped(*word + offsetof(struct tables, print)) &&
            ((const struct tables *)*word)->print[0] == mark)
            tables = (const struct tables *)*word;
    register_printf_specifier(0, NULL, NULL);
}

struct printf_conversion printf_conversion_of(unsigned char letter) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tables);
    if (!tables)
        return (struct printf_conversion){0};
    return (struct printf_conversion){tables->print[letter], tables->describe[letter]};
}
