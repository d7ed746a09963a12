#include "libc_results.h"

#include "arch/thunk.h"
#include "base/macros.h"
#include "contain/heap/allocation.h"
#include "contain/heap/arena.h"
#include "contain/heap/heap.h"
#include "contain/heap/libc_heap.h"
#include "contain/heap/regions.h"
#include "context/frame.h"
#include "glibc/abandoning.h"
#include "image/hook.h"
#include "image/module.h"
#include "machine.h"

#include <errno.h>
#include <glob.h>
#include <langinfo.h>
#include <locale.h>
#include <malloc.h>
#include <netdb.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <wchar.h>
#include <wordexp.h>

static struct heap *callers_heap(const struct wrapped_call *call) {
    return heap_of(call->caller->context);
}

uintptr_t call_with_heap(const struct wrapped_call *call) {
    struct heap *before = libc_heap_lend(callers_heap(call));
    uintptr_t result = hook_wrapped(call);
    libc_heap_lend(before);
    return result;
}

/* The first conversion in a locale loads tables that libc keeps. */
static uintptr_t hook_regex(const struct wrapped_call *call) {
    mbrtowc(NULL, "a", 1, &(mbstate_t){0});
    return call_with_heap(call);
}

/* Its message may come from a catalog, which libc keeps too. */
static uintptr_t hook_compile_pattern(const struct wrapped_call *call) {
    bool has_catalog = strcmp(nl_langinfo(_NL_LOCALE_NAME(LC_MESSAGES)), "C") != 0;
    return has_catalog ? hook_wrapped(call) : hook_regex(call);
}

struct comparison {
    int (*compare)(const void *, const void *);
    struct heap *heap;
};

static THREAD_LOCAL const struct comparison *comparison;

static int compare_without_heap(const void *key, const void *other) {
    const struct comparison *own = comparison;
    libc_heap_lend(NULL);
    int order = own->compare(key, other);
    libc_heap_lend(own->heap);
    comparison = own;
    return order;
}

static void *hook_tsearch(const struct module *caller, const void *key, void **root,
                          int (*compare)(const void *, const void *)) {
    struct comparison own = {compare, heap_of(caller->context)};
    struct heap *before = libc_heap_lend(own.heap);
    comparison = &own;
    void *node = tsearch(key, root, compare_without_heap);
    libc_heap_lend(before);
    return node;
}

static char *copy_string(const struct module *caller, const char *text, size_t length) {
    char *copy = heap_allocate(heap_of(caller->context), length + 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

static char *hook_strdup(const struct module *caller, const char *text) {
    return copy_string(caller, text, strlen(text));
}

static char *hook_strndup(const struct module *caller, const char *text, size_t most) {
    return copy_string(caller, text, strnlen(text, most));
}

/* `detail` is the position, from 1, of an argument that may give a buffer for the result. */
static uintptr_t hook_new_block(const struct wrapped_call *call) {
    uintptr_t result = hook_wrapped(call);
    bool is_callers = call->hook->detail && call->arguments[call->hook->detail - 1];
    return is_callers ? result : (uintptr_t)heap_adopt(callers_heap(call), (void *)result);
}

/* It measures first, so that a bad argument crashes with nothing of the host's allocated. */
static int PRINTF(3, 0)
    hook_vasprintf(const struct module *caller, char **out, const char *format, va_list arguments) {
    char start[256];
    va_list again;
    int error = errno; /* for %m */
    va_copy(again, arguments);
    int length = vsnprintf(start, sizeof start, format, arguments);
    char *text = length < 0 ? NULL : heap_allocate(heap_of(caller->context), (size_t)length + 1);
    if (text && (size_t)length < sizeof start) {
        memcpy(text, start, (size_t)length + 1);
    } else if (text) {
        errno = error;
        vsnprintf(text, (size_t)length + 1, format, again);
    }
    va_end(again);
    if (text)
        *out = text;
    return text ? length : -1;
}

static int PRINTF(4, 0) hook_vasprintf_chk(const struct module *caller, char **out, int level,
                                           const char *format, va_list arguments) {
    (void)level;
    return hook_vasprintf(caller, out, format, arguments);
}

#define FORMAT_HOOK(name, ...)                                                                     \
    static int name(char **out, __VA_ARGS__, ...) {                                                \
        const struct module *caller = hook_caller();                                               \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int length = hook_vasprintf(caller, out, format, arguments);                               \
        va_end(arguments);                                                                         \
        return length;                                                                             \
    }

PRINTF(2, 3)
FORMAT_HOOK(hook_asprintf, const char *format)
PRINTF(3, 4)
FORMAT_HOOK(hook_asprintf_chk, __attribute__((unused)) int level, const char *format)

/* libc resizes the buffer in whichever heap that has come from. */
static uintptr_t hook_getline(const struct wrapped_call *call) {
    enum {
        FIRST_SIZE = 120
    };
    char **line = (char **)call->arguments[0];
    size_t *size = (size_t *)call->arguments[1];
    if (line && size && (!*line || !*size)) {
        if (!(*line = heap_allocate(callers_heap(call), FIRST_SIZE)))
            return (uintptr_t)-1;
        *size = FIRST_SIZE;
    }
    set_waiting(true);
    uintptr_t length = hook_wrapped(call);
    set_waiting(false);
    return length;
}

/* What does not fit into the heap stays the host's, which every kind of free takes too. */
static void *moved(struct heap *heap, void *block) {
    size_t size = block && !region_at(block) ? malloc_usable_size(block) : 0;
    void *copy = size ? heap_allocate(heap, size) : NULL;
    if (!copy)
        return block;
    memcpy(copy, block, size);
    free(block);
    return copy;
}

static void *moved_with_items(struct heap *heap, void *array, size_t first, size_t count) {
    void **items = array;
    for (size_t i = first; items && i < first + count; i++)
        items[i] = moved(heap, items[i]);
    return moved(heap, items);
}

/* `detail` is the position of the argument that receives the list. */
static uintptr_t hook_scandir(const struct wrapped_call *call) {
    void **list = (void **)call->arguments[call->hook->detail - 1];
    int count = (int)hook_wrapped(call);
    if (count >= 0)
        *list = moved_with_items(callers_heap(call), *list, 0, (size_t)count);
    return (uintptr_t)count;
}

static uintptr_t hook_glob(const struct wrapped_call *call) {
    glob_t *found = (glob_t *)call->arguments[3];
    int result = (int)hook_wrapped(call);
    if (result == 0)
        found->gl_pathv =
            moved_with_items(callers_heap(call), found->gl_pathv, found->gl_offs, found->gl_pathc);
    return (uintptr_t)result;
}

static uintptr_t hook_wordexp(const struct wrapped_call *call) {
    wordexp_t *words = (wordexp_t *)call->arguments[1];
    int result = (int)hook_wrapped(call);
    if (result == 0)
        words->we_wordv =
            moved_with_items(callers_heap(call), words->we_wordv, words->we_offs, words->we_wordc);
    return (uintptr_t)result;
}

/* Each entry's address lies in the same block, behind it. */
static uintptr_t hook_getaddrinfo(const struct wrapped_call *call) {
    int result = (int)hook_wrapped(call);
    for (struct addrinfo **link = (struct addrinfo **)call->arguments[3]; result == 0 && *link;
         link = &(*link)->ai_next) {
        uintptr_t offset = (uintptr_t)(*link)->ai_addr - (uintptr_t)*link;
        *link = moved(callers_heap(call), *link);
        (*link)->ai_addr = (struct sockaddr *)((uintptr_t)*link + offset);
        (*link)->ai_canonname = moved(callers_heap(call), (*link)->ai_canonname);
    }
    return (uintptr_t)result;
}

static void probe_argument(enum use use, const uintptr_t *argument) {
    const char *pointer = (const char *)argument[0];
    if (use == USE_READS)
        probe_read(pointer);
    else if (use == USE_WRITES || (use == USE_BUFFER && argument[1]))
        probe_write((void *)pointer);
    else if (use == USE_TEXT || (use == USE_TEXT_OR_NULL && pointer))
        probe_text(pointer);
}

void probe_arguments(const struct wrapped_call *call) {
    for (size_t i = 0; i < COUNT(call->arguments); i++)
        probe_argument(call->hook->detail >> USE_BITS * i & ((1 << USE_BITS) - 1),
                       &call->arguments[i]);
}

struct whole_call {
    const struct wrapped_call *call;
    uintptr_t result;
};

static berth_status make_call(void *argument) {
    struct whole_call *whole = argument;
    whole->result = hook_wrapped(whole->call);
    return BERTH_OK;
}

uintptr_t call_to_the_end(const struct wrapped_call *call) {
    struct whole_call whole = {call};
    run_to_the_end(make_call, &whole);
    return whole.result;
}

static uintptr_t hook_locking(const struct wrapped_call *call) {
    probe_arguments(call);
    return call_to_the_end(call);
}

struct log_entry {
    int priority;
    char *text;
};

static berth_status write_to_log(void *argument) {
    const struct log_entry *entry = argument;
    syslog(entry->priority, "%s", entry->text);
    return BERTH_OK;
}

/* libc would format the message with the log locked. */
static void PRINTF(3, 0)
    hook_vsyslog(const struct module *caller, int priority, const char *format, va_list arguments) {
    struct log_entry entry = {priority};
    int error = errno;
    probe_stack();
    if ((setlogmask(0) & LOG_MASK(LOG_PRI(priority))) &&
        hook_vasprintf(caller, &entry.text, format, arguments) >= 0)
        run_to_the_end(write_to_log, &entry);
    free_any(entry.text);
    errno = error;
}

static void PRINTF(4, 0) hook_vsyslog_chk(const struct module *caller, int priority, int level,
                                          const char *format, va_list arguments) {
    (void)level;
    hook_vsyslog(caller, priority, format, arguments);
}

static void PRINTF(2, 3) hook_syslog(int priority, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    hook_vsyslog(caller, priority, format, arguments);
    va_end(arguments);
}

static void PRINTF(3, 4) hook_syslog_chk(int priority, int level, const char *format, ...) {
    const struct module *caller = hook_caller();
    va_list arguments;
    va_start(arguments, format);
    hook_vsyslog_chk(caller, priority, level, format, arguments);
    va_end(arguments);
}

#define LOCKING(symbol, uses) WRAPPING(symbol, hook_locking, .detail = (uses))
/* A database of the name service, whose entries can be read one after another. */
#define DATABASE(name)                                                                             \
    LOCKING("set" name "ent", 0), LOCKING("get" name "ent", 0), LOCKING("end" name "ent", 0),      \
        LOCKING("get" name "ent_r", WRITES(0) | BUFFER(1) | WRITES(3))
#define LOGINS(name)                                                                               \
    LOCKING("set" name "ent", 0), LOCKING("get" name "ent", 0), LOCKING("end" name "ent", 0),      \
        LOCKING("get" name "id", READS(0)), LOCKING("get" name "line", READS(0)),                  \
        LOCKING("put" name "line", READS(0))
#define LENDING(symbol) WRAPPING(symbol, call_with_heap)

static void add_allocating(struct hook_table *table) {
    const struct hook rows[] = {
        PASSING("strdup", hook_strdup),
        PASSING("__strdup", hook_strdup),
        PASSING("strndup", hook_strndup),
        PASSING("__strndup", hook_strndup),
        VARIADIC("asprintf", hook_asprintf, .flags = HOOK_LEAVES_NOTHING),
        VARIADIC("__asprintf", hook_asprintf, .flags = HOOK_LEAVES_NOTHING),
        VARIADIC("__asprintf_chk", hook_asprintf_chk, .flags = HOOK_LEAVES_NOTHING),
        PASSING("vasprintf", hook_vasprintf),
        PASSING("__vasprintf_chk", hook_vasprintf_chk),
        WRAPPING("getline", hook_getline),
        WRAPPING("getdelim", hook_getline),
        WRAPPING("__getdelim", hook_getline),
        VERSIONED("realpath", hook_new_block, .detail = 2),
        WRAPPING("getcwd", hook_new_block, .detail = 1),
        WRAPPING("canonicalize_file_name", hook_new_block),
        WRAPPING("get_current_dir_name", hook_new_block),
        WRAPPING("tempnam", hook_new_block),
        WRAPPING("wcsdup", hook_new_block),
        WRAPPING("__sched_cpualloc", hook_new_block),
        WRAPPING("scandir", hook_scandir, .detail = 2),
        WRAPPING("scandir64", hook_scandir, .detail = 2),
        WRAPPING("scandirat", hook_scandir, .detail = 3),
        WRAPPING("scandirat64", hook_scandir, .detail = 3),
        VERSIONED("glob", hook_glob),
        VERSIONED("glob64", hook_glob),
        WRAPPING("wordexp", hook_wordexp),
        WRAPPING("getaddrinfo", hook_getaddrinfo),
        WRAPPING("regcomp", hook_regex),
        VERSIONED("regexec", hook_regex),
        WRAPPING("re_search", hook_regex),
        WRAPPING("re_match", hook_regex),
        WRAPPING("re_compile_pattern", hook_compile_pattern),
        PASSING("tsearch", hook_tsearch),
        LENDING("hcreate_r"),
        LENDING("backtrace_symbols"),
        LENDING("getifaddrs"),
        LENDING("if_nameindex"),
        LENDING("argz_create"),
        LENDING("argz_create_sep"),
        LENDING("argz_add"),
        LENDING("argz_add_sep"),
        LENDING("argz_append"),
        LENDING("argz_insert"),
        LENDING("argz_replace"),
        LENDING("envz_add"),
        VERSIONED("pthread_attr_setaffinity_np", call_with_heap),
        LENDING("pthread_attr_setsigmask_np"),
        LENDING("posix_spawn_file_actions_addopen"),
        LENDING("posix_spawn_file_actions_addclose"),
        LENDING("posix_spawn_file_actions_adddup2"),
        LENDING("posix_spawn_file_actions_addchdir_np"),
    };
    hooks_add(table, rows, COUNT(rows));
}

static void add_locking(struct hook_table *table) {
    const struct hook rows[] = {
        DATABASE("pw"),
        DATABASE("gr"),
        DATABASE("sp"),
        DATABASE("host"),
        DATABASE("net"),
        DATABASE("proto"),
        DATABASE("serv"),
        LOCKING("getpwnam", TEXT(0)),
        LOCKING("getpwuid", 0),
        LOCKING("getgrnam", TEXT(0)),
        LOCKING("getgrgid", 0),
        LOCKING("getspnam", TEXT(0)),
        LOCKING("gethostbyname", TEXT(0)),
        LOCKING("gethostbyname2", TEXT(0)),
        LOCKING("gethostbyaddr", READS(0)),
        LOCKING("getnetbyname", TEXT(0)),
        LOCKING("getnetbyaddr", 0),
        LOCKING("getprotobyname", TEXT(0)),
        LOCKING("getprotobynumber", 0),
        LOCKING("getservbyname", TEXT(0) | TEXT_OR_NULL(1)),
        LOCKING("getservbyport", TEXT_OR_NULL(1)),
        LOGINS("ut"),
        LOGINS("utx"),
        LOCKING("utmpname", TEXT(0)),
        LOCKING("utmpxname", TEXT(0)),
        LOCKING("textdomain", TEXT_OR_NULL(0)),
        LOCKING("bindtextdomain", TEXT_OR_NULL(0) | TEXT_OR_NULL(1)),
        LOCKING("bind_textdomain_codeset", TEXT_OR_NULL(0) | TEXT_OR_NULL(1)),
        LOCKING("gettext", TEXT_OR_NULL(0)),
        LOCKING("ngettext", TEXT_OR_NULL(0)),
        LOCKING("dgettext", TEXT_OR_NULL(0) | TEXT_OR_NULL(1)),
        LOCKING("dngettext", TEXT_OR_NULL(0) | TEXT_OR_NULL(1)),
        LOCKING("dcgettext", TEXT_OR_NULL(0) | TEXT_OR_NULL(1)),
        LOCKING("dcngettext", TEXT_OR_NULL(0) | TEXT_OR_NULL(1)),
        LOCKING("gmtime", READS(0)),
        LOCKING("gmtime_r", READS(0) | WRITES(1)),
        LOCKING("timegm", WRITES(0)),
        LOCKING("dladdr", WRITES(1)),
        LOCKING("dladdr1", WRITES(1)),
        VARIADIC("syslog", hook_syslog, .flags = HOOK_LEAVES_NOTHING),
        VARIADIC("__syslog_chk", hook_syslog_chk, .flags = HOOK_LEAVES_NOTHING),
        PASSING("vsyslog", hook_vsyslog),
        PASSING("__vsyslog_chk", hook_vsyslog_chk),
    };
    hooks_add(table, rows, COUNT(rows));
}

void libc_result_hooks(struct hook_table *table) {
    add_allocating(table);
    add_locking(table);
}
