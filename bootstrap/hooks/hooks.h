/* libc calls that need to know their context: those that exit, and those that keep a caller's
 * pointer. Each file is one family, and ends with its table. */
#ifndef BERTH_HOOKS_H
#define BERTH_HOOKS_H

#include "context/context.h"
#include "context/thread.h"

#include <signal.h>
#include <stdio.h>

#define HOOK(symbol, handler, how)                                                                 \
    { .name = (symbol), .function = (any_function)(handler), .style = (how) }
#define PLAIN(symbol, handler) HOOK(symbol, handler, HOOK_PLAIN)
#define WITH_CALLER(symbol, handler) HOOK(symbol, handler, HOOK_CALLER_FIRST)
#define VARIADIC(symbol, handler) HOOK(symbol, handler, HOOK_CALLER_ASIDE)
#define WATCHED(symbol, trait)                                                                     \
    { .name = (symbol), .style = HOOK_WATCHED, .traits = (trait) }
#define IN_EXECUTABLES(symbol, handler)                                                            \
    {                                                                                              \
        .name = (symbol), .function = (any_function)(handler), .style = HOOK_PLAIN,                \
        .executables_only = true                                                                   \
    }

/* Each ends with an entry without a name. */
extern const struct hook argp_hooks[], async_hooks[], dl_hooks[], exec_hooks[], exit_hooks[],
    fork_hooks[], getopt_hooks[], key_hooks[], message_hooks[], registry_hooks[], self_hooks[],
    signal_hooks[], signal_stack_hooks[], stream_hooks[], thread_hooks[], timer_hooks[],
    variable_hooks[];

/* resources.c. Something that a context has left in the process. It begins a malloc'd block, which
 * is freed after `undo`. */
struct remnant {
    void (*undo)(struct context *context, struct remnant *remnant);
    uintptr_t key;
    bool early; /* to be undone before the destructors */
    LIST_ENTRY(remnant) link;
};
void remnant_add(struct context *context, struct remnant *remnant);
struct remnant *remnant_find_locked(const struct context *context,
                                    void (*undo)(struct context *, struct remnant *),
                                    uintptr_t key);
/* Adds one that is nothing but its key, unless it is there. */
bool remnant_note(struct context *context, void (*undo)(struct context *, struct remnant *),
                  uintptr_t key, bool early);
void remnant_drop(struct context *context, void (*undo)(struct context *, struct remnant *),
                  uintptr_t key);
/* The context that must answer for a function that `caller` hands to libc: the caller's, unless
 * the function is another's, as when an imported library starts a thread for its importer. */
struct context *context_answering_for(const struct module *caller, any_function function);
/* Stops what could start the context's code unasked: signals and timers. */
void hooks_quiet(struct context *context);
/* That, and all the rest. */
void hooks_undo(struct context *context);

/* exit.c */
_Noreturn void context_exit(struct context *context, struct ending ending);
/* A point in the order of registration. */
uint64_t exit_handlers_mark(void);
/* Runs handlers, latest first, as far as the earliest atexit or on_exit one after the mark. C++
 * objects older than that live on until the unload. Gives the status, which a handler may change
 * by exiting. */
struct ending exit_handlers_run_since(struct context *context, uint64_t mark, int status);
struct ending exit_handlers_run_all(struct context *context, int status);
void exit_handlers_drop_since(struct context *context, uint64_t mark);

/* openmp.c. Whether a team of threads has begun since the innermost frame. */
bool openmp_team_is_in_the_way(const struct context *context);

/* threads.c */
/* Makes the calling thread, which libc has started, hold the context from now on. */
struct hold *thread_hold_new(const char *what, const void *code);
void thread_hold_begin(struct hold *hold, uint64_t context_id);
bool context_has_threads(struct context *context);

/* keys.c */
void keys_end_thread(void);
void keys_run_own_destructors(struct context *context);

/* signals.c */
void signals_undo(struct context *context);
bool signal_is_set_by(const struct context *context, int number);
/* A timer of the context's has been stopped, but its last signal may be on its way. */
void signal_expect_straggler(const struct context *context, int number);
/* The calling thread is in none of the context's handlers, even if it has jumped out of one. */
void signals_leave_handlers(const struct context *context);
void signals_reset_after_fork(void);

/* signal_stacks.c */
void signal_stack_restore(struct context *context);

/* timers.c */
void timers_stop(const struct context *context);

/* notices.c. Rewrites a SIGEV_THREAD event so that its thread holds the context, and so that it
 * calls nothing after the notice is withdrawn. Gives the notice's token, 0 for other events, or
 * -1 if memory ran out. */
int64_t notice_wrap(const struct module *caller, struct sigevent *event, bool once);
void notice_withdraw(int64_t token);

/* fork.c */
void watch_for_fork(void);

/* variables.c */
void variables_remember(void);
/* Gives the environment and libc's other variables copies of what lies in the context. */
void variables_detach(struct context *context);
/* Puts stdin, stdout or stderr back if it is that stream. */
void variables_forget_stream(const FILE *stream);

/* getopt.c */
struct option_state {
    int index;
    int report;
    int unknown;
    char *argument;
    uint64_t place[4]; /* how far libc has come in the arguments, and in which order */
};
/* Gives a run getopt's initial state, and the host its own again afterwards. */
struct option_state options_begin(struct context *context);
void options_end(struct option_state host);

/* streams.c */
/* Flushes every stream that no other thread has locked. */
void streams_flush(void);

/* standard_streams.c. Gives an executable stdin, stdout and stderr as if new. */
void standard_streams_lend(void);
void standard_streams_take_back(bool discard_output);
bool standard_streams_are_lent(void);

/* self.c. Sets what /proc/self/exe stands for; NULL for the host again. */
void self_set_executable(const char *real_path, const char *as_started);
const char *self_translate(const char *path);

#endif
