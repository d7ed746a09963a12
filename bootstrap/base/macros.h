/* Errors, growing text and lists of pointers, for all of libberth. */
#ifndef BERTH_SUPPORT_H
#define BERTH_SUPPORT_H

#include "berth.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
/* NOLINTNEXTLINE(bugprone-sizeof-expression): arrays of pointers are meant too */
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
/* Whether a size-prefixed struct from another release reaches as far as `member`. */
#define HAS_MEMBER(pointer, type, member)                                                          \
    ((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))
/* Reading such a variable never allocates, so it is safe in signal handlers and after fork. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef void (*any_function)(void);

/* ISO C has no cast between data and function pointers; POSIX, for dlsym's sake, does. */
static inline any_function as_function(const void *address) {
    return (any_function)(uintptr_t)address;
}
static inline void *as_address(any_function function) {
    return (void *)(uintptr_t)function;
}

/* error.c. The arguments may include berth_error() itself. */
void error_set(const char *format, ...) PRINTF(1, 2);
void error_set_memory(void);
/* Appends errno in words, naming the limit if one was reached; returns that status. */
berth_status error_set_system(const char *format, ...) PRINTF(1, 2);
/* Frees this thread's message. */
void error_clear(void);

#define fail(status, ...) (error_set(__VA_ARGS__), (berth_status)(status))
#define fail_memory() (error_set_memory(), (berth_status)BERTH_LIMIT)
#define fail_system(...)                                                                           \
    ((berth_status)(error_set_system(__VA_ARGS__) == BERTH_LIMIT ? BERTH_LIMIT : BERTH_SYSTEM))

/* Copies a size-prefixed struct from any release into `out`, which has `size` bytes. */
berth_status read_options(void *out, size_t size, const void *given, const char *type);

/* text.c. Once memory has run out, a text stays failed and further adding does nothing. */
struct text {
    char *data;
    size_t length;
    bool failed;
};
void text_add(struct text *text, const char *format, ...) PRINTF(2, 3);
/* Ends the text: its string, which the caller frees, or NULL if it failed. */
char *text_finish(struct text *text);
char *text_format(const char *format, ...) PRINTF(1, 2);
/* Frees *string and formats a new one, or NULL, in its place. */
void text_replace(char **string, const char *format, va_list arguments) PRINTF(2, 0);
/* A copy that is never freed; equal strings share one. For pointers that libc keeps. */
const char *text_intern(const char *string);

static inline bool starts_with(const char *string, const char *prefix) {
    return __builtin_strncmp(string, prefix, __builtin_strlen(prefix)) == 0;
}

/* list.c */
struct list {
    void **items;
    size_t count;
    size_t capacity;
};
/* Makes room, so that the next `extra` pushes cannot fail. */
bool list_reserve(struct list *list, size_t extra);
bool list_push(struct list *list, void *item);
/* Pushes a malloc'd item. It is freed if the push fails; NULL counts as a failure. */
bool list_push_owned(struct list *list, void *item);
bool list_push_once(struct list *list, void *item);
bool list_has(const struct list *list, const void *item);
void list_remove(struct list *list, const void *item);
void *list_pop(struct list *list);
void list_free(struct list *list);
void list_free_with_items(struct list *list);

/* lock.c. One lock guards all bookkeeping. It is held briefly, and never during a call to a
 * module, a loader, the host or the dynamic linker. */
void lock(void);
void unlock(void);
/* Releases the lock until another thread calls lock_notify. */
void lock_wait(void);
void lock_notify(void);
void lock_reset_after_fork(void);

uint64_t monotonic_ns(void);

#endif
