/* Rows with many contexts alive. */
#include "bench.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    LIVE = 10000,
    DESCRIPTORS = 1024,
    FEW = 100,
    MANY = 1000,
    TIMED_LOADS = 20
};

static double kilobytes(const char *path, const char *key) {
    char line[256] = "";
    FILE *file = fopen(path, "r");
    require(file, path);
    while (strncmp(line, key, strlen(key)) != 0)
        require(fgets(line, sizeof line, file), key);
    fclose(file);
    return strtod(line + strlen(key), NULL);
}

/* Images count whether they are mapped in or not, which only the system's total shows. */
double memory_in_use(void) {
    return kilobytes("/proc/self/status", "RssAnon:") + kilobytes("/proc/self/status", "VmPTE:") +
           kilobytes("/proc/meminfo", "Shmem:");
}

bool measure_live(struct goal goal, const struct library *library, unsigned count) {
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}) == 0, "ulimit -n");
    context_cycle(library);
    double memory = memory_in_use();
    double kernel = kilobytes("/proc/meminfo", "Slab:");
    for (unsigned i = 0; i < count; i++) {
        if (i % MANY == 0) /* so that a profile can tell the thousands apart */
            prctl(PR_SET_NAME, format("from-%u", i));
        call_in(context_with(library), library);
    }
    memory = (memory_in_use() - memory) / count;
    kernel = (kilobytes("/proc/meminfo", "Slab:") - kernel) / count;
    printf("  %-26s %7.2f KB\n", "the kernel's records", kernel);
    printf("  %-26s %7.2f KB", "memory for each", memory);
    return judge(goal, memory);
}

bool row_live(void) {
    struct library tiny = tiny_library();
    return measure_live((struct goal){40, 25}, &tiny, LIVE);
}

/* Both sides of a row grow and shrink the same crowd. */
struct crowd {
    struct library library;
    const char *const *paths; /* for dlopen, which needs a file for each member; or NULL */
    void *members[MANY + TIMED_LOADS];
    unsigned count;
};

struct crowd_at {
    struct crowd *crowd;
    unsigned size;
};

static void add_member(const void *subject) {
    struct crowd *crowd = ((const struct crowd_at *)subject)->crowd;
    struct library library = crowd->library;
    void **member = &crowd->members[crowd->count];
    if (crowd->paths) {
        library.path = crowd->paths[crowd->count];
        *member = dlopen_and_call(&library);
    } else {
        call_in(*member = context_with(&library), &library);
    }
    crowd->count++;
}

/* It always grows last, as the timed loads then go on to do. */
static void resize(const void *subject) {
    const struct crowd_at *at = subject;
    struct crowd *crowd = at->crowd;
    while (crowd->count > at->size - TIMED_LOADS)
        if (crowd->paths)
            dlclose(crowd->members[--crowd->count]);
        else
            unload(crowd->members[--crowd->count]);
    while (crowd->count < at->size)
        add_member(at);
}

static bool compare_sizes(struct goal goal, struct crowd *crowd) {
    struct crowd_at many = {crowd, MANY};
    struct crowd_at few = {crowd, FEW};
    return compare(goal,
                   (struct side[]){{"with 1,000 live", add_member, &many, resize, TIMED_LOADS},
                                   {"with 100 live", add_member, &few, resize, TIMED_LOADS},
                                   {0}});
}

bool row_growth(void) {
    return compare_sizes((struct goal){2.5, 1.2}, &(struct crowd){tiny_library()});
}

bool row_growth_dlopen(void) {
    struct library tiny = tiny_library();
    return compare_sizes((struct goal){0},
                         &(struct crowd){tiny, copies_of(tiny.path, MANY + TIMED_LOADS)});
}
