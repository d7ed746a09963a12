/* Finds getopt's state by having getopt write two marks into it, and searching libc's zeroed data
 * for them. It relies on the layout of glibc's struct _getopt_data. */
#include "getopt_state.h"

#include "link_maps.h"

#include <getopt.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* glibc's struct _getopt_data. */
struct libc_state {
    int index;
    int report;
    int unknown;
    char *argument;
    struct option_place place;
};

enum {
    INDEX_MARK = 0x6f707469,
    REPORT_MARK = 0x6f707465
};

static struct libc_state *libc_state;

static struct libc_state *find_marks(void) {
    struct library_range data = library_zeroed_data(LIBC_SO);
    for (uintptr_t at = data.start & ~7UL; at + sizeof *libc_state <= data.end; at += 8) {
        struct libc_state *state = (struct libc_state *)at;
        if (state->index == INDEX_MARK && state->report == REPORT_MARK)
            return state;
    }
    return NULL;
}

/* With no arguments, getopt copies optind and opterr into its state and returns. So two unlikely
 * values in those variables mark the place. */
static void find_libc_state(void) {
    int index = optind;
    int report = opterr;
    int unknown = optopt;
    char *argument = optarg;
    optind = INDEX_MARK;
    opterr = REPORT_MARK;
    (void)getopt(0, (char *[]){NULL}, "");
    libc_state = find_marks();
    optind = index;
    opterr = report;
    optopt = unknown;
    optarg = argument;
}

static bool is_state_known(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_libc_state);
    return libc_state != NULL;
}

struct option_place getopt_state_exchange(struct option_place next) {
    if (!is_state_known())
        return next;
    struct option_place previous = libc_state->place;
    *libc_state = (struct libc_state){.place = next};
    return previous;
}
