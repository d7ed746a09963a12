/* The benchmark. A row sets berth against its peers, in turns and in one run. */
#ifndef BENCH_H
#define BENCH_H

#include <berth.h>
#include <stdbool.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

/* One way to do a row's work. */
struct side {
    const char *name; /* NULL ends a list */
    void (*work)(const void *subject);
    const void *subject;
    /* May be NULL. Runs, untimed, before each batch of calls to `work`. */
    void (*prepare)(const void *subject);
    unsigned batch;      /* calls in a batch; 0 for as many as fill a few milliseconds */
    unsigned operations; /* in one call; 0 for 1 */
    /* In place of `work`, for a side that times itself: nanoseconds for one operation. */
    double (*report)(const void *subject);
};

/* For berth's figure over the first peer's. Without `must`, the row only informs. */
struct goal {
    double must;
    double aim;
    bool inverted;  /* the peer's over berth's, so that more is better */
    bool is_growth; /* the sides report by how much their time grows, and no time */
};

/* measure.c */
extern bool use_cpu_time;
extern bool was_close; /* the last comparison has ended near its limit */
/* Times the sides, berth's first, and prints the result. False if it misses the goal. */
bool compare(struct goal goal, const struct side *sides);
/* Nanoseconds for one call of a side's work, in a batch of so many. */
double time_batch(const struct side *side, unsigned batch);
/* Ends a line with the verdict on a figure. */
bool judge(struct goal goal, double figure);

/* support.c. Each ends the row if it fails. */
extern const char *subjects_folder;
extern const char *scratch_folder;
_Noreturn void give_up(const char *what);
#define require(condition, what) ((condition) ? (void)0 : give_up(what))
void require_ok(berth_status status);
/* The string lasts until the row ends. */
char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2)));
const char *subject_path(const char *name);
void write_file(const char *path, const char *text);
/* The paths of `count` copies of a file. */
const char *const *copies_of(const char *path, unsigned count);
/* Runs an argv to its end, with its output discarded. */
void spawn(const void *argv);
/* The same, but gives the number that it prints. */
double spawn_for_number(const void *argv);
berth_runtime *open_runtime(const char *settings);

/* A library, and a function of it that gives a known answer to the first call. */
struct library {
    berth_runtime *runtime;
    const char *path;
    const char *function;
    int answer;
};

/* cycles.c */
struct library tiny_library(void);
berth_context *context_with(const struct library *library);
void call_in(berth_context *context, const struct library *library);
void unload(berth_context *context);
void *dlopen_and_call(const struct library *library);
void context_cycle(const void *library);
bool compare_cycles(struct goal goal, const struct library *library);
bool row_tiny(void), row_sqlite(void), row_first(void), row_first_sqlite(void);
bool row_first_snapshot(void), row_reset(void), row_reset_sqlite(void);

/* calls.c */
berth_handle handle_for(const struct library *library);
bool row_handle(void), row_code(void), row_pointer(void), row_contained_pointer(void);
bool row_python(void), row_contained_python_call(void);
bool row_pool(void), row_pool_fresh(void), row_pool_array(void);

/* contained.c */
struct library contained_library(const char *file, const char *function);
/* For berth_handle_call, on an `int function(void)`. */
int invoke(void *function, void *unused);
int guarded_call(berth_handle handle);
bool row_malloc(void), row_malloc_two(void), row_contained_python(void), row_contained_sql(void);
bool row_contained_cycle(void), row_guarded(void), row_contained_many(void);
bool row_system_calls(void), row_relative_stat(void), row_contained_first(void);

/* states.c */
bool row_restore_after_reading(void), row_restore_after_writing(void), row_states(void);
bool row_restore_threads(void);

/* restores.c */
/* A process of its own forks the jobs, so that the context does not make its forks dearer. */
struct server {
    int requests[2];
    int answers[2];
};
enum {
    SERVER_REPEATS = 4 /* for each request */
};
struct server server_start(void (*serve)(const struct server *, const void *), const void *subject);
void server_repeat(const struct server *server, void (*work)(const void *), const void *subject);
void ask_server(const void *subject);
bool row_restore_python(void), row_restore_sql(void), row_restore_growth(void);

/* processes.c */
const char *berth_command(void);
bool row_run(void), row_run_sqlite(void), row_run_source(void), row_tcc(void);
bool row_bundle_sqlite(void), row_bundle_curl(void), row_bundle_cmake(void);
bool row_run_dotnet(void), row_dotnet(void);

/* packs.c */
bool row_pack_warm(void), row_pack_warm_app(void), row_pack_warm_tiny(void), row_pack_first(void);
bool row_pack_paths(void), row_pack_memory(void);

/* crowds.c */
double memory_in_use(void); /* in kilobytes */
bool measure_live(struct goal goal, const struct library *library, unsigned count);
bool row_live(void), row_growth(void), row_growth_dlopen(void);
/* growth.c */
bool row_growth_paths(void), row_growth_chain(void), row_growth_ladder(void);
bool row_growth_symbols(void), row_growth_threads(void);

#endif
