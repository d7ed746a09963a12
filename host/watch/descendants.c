#include "descendants.h"

#include "report.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* 0 if it has gone. Its name, in brackets, may hold anything. */
static pid_t parent_of(pid_t process) {
    char line[512] = "";
    char *path = must_format("/proc/%d/stat", process);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return 0;
    size_t size = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    const char *end = size ? strrchr(line, ')') : NULL;
    return end ? (pid_t)strtol(end + strlen(") S"), NULL, 10) : 0;
}

/* A /proc that was mounted in another PID namespace has ids that mean other processes here. */
static bool proc_has_our_ids(void) {
    char id[16] = "";
    return readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid();
}

bool descendants_signal(int number) {
    DIR *folder = proc_has_our_ids() ? opendir("/proc") : NULL;
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t above = process > 0 ? parent_of(process) : 0;
        while (above > 0 && above != getpid())
            above = parent_of(above);
        if (above > 0)
            kill(process, number);
    }
    closedir(folder);
    return true;
}
