/* Notices changes to files with inotify.
 *
 * A watch on the file itself is lost when an editor or linker replaces it. So each folder on the
 * way to it is watched for the next name, which also covers folders and links that come and go. */
#include "changes.h"

#include "report.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

enum {
    NAME_EVENTS = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO,
    FILE_EVENTS = NAME_EVENTS | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB,
    MAX_LINKS = 40, /* as many as the kernel follows */
    QUIET_MS = 60,
    QUIET_WHILE_OPEN_MS = 2000 /* a writer that has not closed the file may only be slow */
};

/* A name that is watched for in one folder. */
struct name {
    int folder; /* its watch descriptor */
    uint32_t events;
    bool being_written;
    char *text;
};

static int inotify;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *paths; /* of strings, for tsearch */
static struct name *names;
static size_t name_count;

bool changes_open(void) {
    inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        say("cannot watch files: %m%s", errno == EMFILE ? " (fs.inotify.max_user_instances)" : "");
    return inotify >= 0;
}

static struct name *find_name(int folder, const char *text) {
    for (size_t i = 0; i < name_count; i++)
        if (names[i].folder == folder && strcmp(names[i].text, text) == 0)
            return &names[i];
    return NULL;
}

static void watch_name(const char *folder, const char *text, uint32_t events) {
    int watch = inotify_add_watch(inotify, folder, events | IN_MASK_ADD | IN_ONLYDIR);
    if (watch < 0 && errno == ENOSPC)
        say("cannot watch %s: over the limit fs.inotify.max_user_watches", folder);
    /* inotify needs permission to read the folder, not just to pass through it. */
    if (watch < 0 && events == FILE_EVENTS && errno == EACCES && access(folder, X_OK) == 0)
        say("cannot watch %s: the folder is not readable", folder);
    if (watch < 0)
        return;
    struct name *name = find_name(watch, text);
    if (!name) {
        names = must(realloc(names, (name_count + 1) * sizeof *names));
        name = &names[name_count++];
        *name = (struct name){.folder = watch, .text = must(strdup(text))};
    }
    name->events |= events;
}

static void watch_path(const char *path) {
    char *folder = must(strdup(path));
    uint32_t events = FILE_EVENTS;
    for (char *slash; (slash = strrchr(folder, '/')); events = NAME_EVENTS) {
        *slash = '\0';
        watch_name(*folder ? folder : "/", slash + 1, events);
    }
    free(folder);
}

/* Every symlink on the way can be replaced, so each is followed in turn, even if it dangles. */
static void watch_path_and_targets(const char *path, unsigned links_left) {
    char target[PATH_MAX];
    watch_path(path);
    for (const char *slash = strchr(path, '/'); slash && links_left;) {
        const char *end = strchrnul(slash + 1, '/');
        char *link = must(strndup(path, (size_t)(end - path)));
        int length = (int)readlink(link, target, sizeof target);
        free(link);
        if (length > 0) {
            int kept = target[0] == '/' ? 0 : (int)(slash + 1 - path);
            char *next = must_format("%.*s%.*s%s", kept, path, length, target, end);
            watch_path_and_targets(next, links_left - 1);
            free(next);
            return;
        }
        slash = *end ? end : NULL;
    }
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(a, b);
}

bool changes_follow(const char *path) {
    char *full = must_format("%s%s", path[0] == '/' ? "" : "./", path);
    pthread_mutex_lock(&mutex);
    bool is_new = *(char **)must(tsearch(full, &paths, compare_paths)) == full;
    if (is_new)
        watch_path_and_targets(full, MAX_LINKS);
    pthread_mutex_unlock(&mutex);
    if (!is_new)
        free(full);
    return is_new;
}

void changes_close(void) {
    close(inotify);
    tdestroy(paths, free);
    paths = NULL;
    while (name_count)
        free(names[--name_count].text);
}

static void watch_again(const void *node, VISIT visit, int depth) {
    (void)depth;
    if (visit == postorder || visit == leaf)
        watch_path_and_targets(*(char *const *)node, MAX_LINKS);
}

/* Gives the name that the event concerns, or NULL if it is of no interest. */
static const char *note_event(const struct inotify_event *event) {
    if (event->mask & IN_Q_OVERFLOW)
        return "a file";
    struct name *name = event->len ? find_name(event->wd, event->name) : NULL;
    if (!name || !(event->mask & name->events) || event->mask == (IN_ATTRIB | IN_ISDIR))
        return NULL;
    if (!(event->mask & IN_ATTRIB))
        name->being_written = event->mask & IN_MODIFY;
    return name->text;
}

static const char *read_events(void) {
    _Alignas(struct inotify_event) char buffer[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    const char *changed = NULL;
    ssize_t size = read(inotify, buffer, sizeof buffer);
    if (size < 0 && errno != EAGAIN && errno != EINTR) {
        say("cannot watch any more, since the program has closed berth's descriptor");
        pthread_exit(NULL);
    }
    pthread_mutex_lock(&mutex);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        const char *name = note_event(event);
        changed = name ? name : changed;
        at += (ssize_t)(sizeof *event + event->len);
    }
    if (changed) /* a folder may have appeared, or a link may lead elsewhere */
        twalk(paths, watch_again);
    pthread_mutex_unlock(&mutex);
    return changed;
}

static int quiet_time(void) {
    int milliseconds = QUIET_MS;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < name_count; i++)
        if (names[i].being_written)
            milliseconds = QUIET_WHILE_OPEN_MS;
    pthread_mutex_unlock(&mutex);
    return milliseconds;
}

static void forget_writers(void) {
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < name_count; i++)
        names[i].being_written = false;
    pthread_mutex_unlock(&mutex);
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Only the files that are followed prolong the wait. Others in the same folders, such as a busy
 * log, do not. */
const char *changes_wait(void) {
    const char *changed = NULL;
    for (int64_t settled_at = 0, left = -1; !changed || (left = settled_at - now_ms()) > 0;) {
        poll(&(struct pollfd){.fd = inotify, .events = POLLIN}, 1, (int)left);
        const char *name = read_events();
        if (name) {
            changed = name;
            settled_at = now_ms() + quiet_time();
        }
    }
    forget_writers();
    return changed;
}
