/* Whether a thread has been started and may not have reached its first managed code yet.
 *
 * Thread.Start returns before the new thread has made itself known to the shim. Until then the
 * kernel has it ready to run, with next to no processor time used. */
#include "dotnet.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIELDS_FROM_STATE_TO_TIMES = 11, /* see proc_pid_stat(5) */
    TICKS_OF_A_START = 2
};

/* The thread's user and system time. `field` points at the state in its line of /proc. */
static unsigned long ticks_used(const char *field) {
    char *rest = NULL;
    for (int i = 0; field && i < FIELDS_FROM_STATE_TO_TIMES; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return ULONG_MAX;
    unsigned long in_user_mode = strtoul(field, &rest, 10);
    return in_user_mode + strtoul(rest, NULL, 10);
}

static bool is_starting(int tasks, long thread) {
    char line[512] = "";
    snprintf(line, sizeof line, "%ld/stat", thread);
    int file = openat(tasks, line, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, line, sizeof line - 1);
    close(file);
    /* The thread's name may contain parentheses, so the state follows the last one. */
    const char *name_end = size > 0 ? memrchr(line, ')', (size_t)size) : NULL;
    return name_end && (name_end[2] == 'R' || name_end[2] == 'D') &&
           ticks_used(name_end + 2) < TICKS_OF_A_START;
}

int32_t threads_are_starting(void) {
    char self[64] = "";
    if (readlink("/proc/thread-self", self, sizeof self - 1) < 0)
        return false;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(tasks));)
        found = entry->d_name[0] != '.' && strcmp(entry->d_name, basename(self)) != 0 &&
                is_starting(dirfd(tasks), strtol(entry->d_name, NULL, 10));
    closedir(tasks);
    return found;
}
