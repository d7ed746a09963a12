/* Finds the descendants by reading each process in /proc and following its chain of parents. */
#include "descendants.h"

#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* 0 if the process has gone. Its name in the stat file may hold any character, so the fields are
 * counted from the last ')'. */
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

static bool is_descendant(pid_t process) {
    pid_t above = parent_of(process);
    while (above > 0 && above != getpid())
        above = parent_of(above);
    return above > 0;
}

/* The process may end at any moment, and a stranger get its id. A descriptor of its /proc folder
 * always means the same process. So that is opened before the check, and the signal is sent through
 * it. */
static void signal_if_descendant(int proc, const char *name, int number) {
    pid_t process = (pid_t)strtol(name, NULL, 10);
    int folder = process > 0 ? openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return;
    if (is_descendant(process) && syscall(SYS_pidfd_send_signal, folder, number, NULL, 0) != 0 &&
        errno == ENOSYS)
        kill(process, number); /* before Linux 5.1 */
    close(folder);
}

bool descendants_signal(int number) {
    DIR *folder = proc_has_our_ids() ? opendir("/proc") : NULL;
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        signal_if_descendant(dirfd(folder), entry->d_name, number);
    closedir(folder);
    return true;
}
