/* Finds getopt's state by having getopt write two marks into it, and searching libc's zeroed data
 * for them. It relies on the layout of glibc's struct _getopt_data. */
#include "getopt_state.h"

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

static int search_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size;
    (void)unused;
    if (strcmp(basename(module->dlpi_name), LIBC_SO) != 0)
        return 0;
    for (const Elf64_Phdr *load = module->dlpi_phdr; load < module->dlpi_phdr + module->dlpi_phnum;
         load++) {
        uintptr_t start = module->dlpi_addr + load->p_vaddr;
        uintptr_t end = start + load->p_memsz - sizeof *libc_state;
        for (uintptr_t at = (start + load->p_filesz) & ~7UL;
             load->p_type == PT_LOAD && (load->p_flags & PF_W) && at <= end; at += 8)
            if (((struct libc_state *)at)->index == INDEX_MARK &&
                ((struct libc_state *)at)->report == REPORT_MARK)
                libc_state = (struct libc_state *)at;
    }
    return 1;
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
    dl_iterate_phdr(search_module, NULL);
    optind = index;
    opterr = report;
    optopt = unknown;
    optarg = argument;
}

bool getopt_state_is_known(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_libc_state);
    return libc_state != NULL;
}

struct option_place getopt_state_exchange(struct option_place next) {
    if (!getopt_state_is_known())
        return next;
    struct option_place previous = libc_state->place;
    *libc_state = (struct libc_state){.place = next};
    return previous;
}
