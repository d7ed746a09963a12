/* bench [--cpu] [ROW...]: runs the rows, each in a process and a folder of its own. */
#include "bench.h"

#include <err.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct row {
    const char *name;
    bool (*run)(void);
    const char *title;
} rows[] = {
    {"tiny", row_tiny, "open, load, call, unload; a tiny module, seen before"},
    {"sqlite", row_sqlite, "the same, libsqlite3"},
    {"first", row_first, "the same, a tiny module for the first time"},
    {"first-sqlite", row_first_sqlite, "libsqlite3 for the first time, as a system library"},
    {"first-snapshot", row_first_snapshot, "libsqlite3 for the first time, with a snapshot"},
    {"run", row_run, "berth run of a tiny program, whole process"},
    {"run-sqlite", row_run_sqlite, "berth run sqlite3 :memory: 'select 1'"},
    {"bundle-sqlite", row_bundle_sqlite, "berth run of sqlite3 with a search path"},
    {"bundle-curl", row_bundle_curl, "the same, curl"},
    {"bundle-cmake", row_bundle_cmake, "the same, cmake"},
    {"pack-warm", row_pack_warm, "a warm start of sqlite3, packed with glibc"},
    {"pack-warm-app", row_pack_warm_app, "the same, a command of an app of 500 MB"},
    {"pack-warm-tiny", row_pack_warm_tiny, "the same, a tiny shared object"},
    {"pack-paths", row_pack_paths,
     "a warm start of perl with four modules, with its paths redirected"},
    {"pack-first", row_pack_first, "the first start of an app of 50 MB, with glibc"},
    {"pack-memory", row_pack_memory, "packing 1 GB in 33,000 files"},
    {"run-source", row_run_source, "berth run hello.c, cached"},
    {"run-dotnet", row_run_dotnet, "berth run hello.dll"},
    {"dotnet", row_dotnet, "a tiny module's cycle, against .NET's collectible contexts"},
    {"tcc", row_tcc, "source text to a called function, with tcc"},
    {"handle", row_handle, "handle enter and leave"},
    {"pointer", row_pointer, "a call through a guarded function pointer"},
    {"contained-pointer", row_contained_pointer, "the same, into a contained context"},
    {"python-call", row_python, "a call from Python, without arguments"},
    {"python-contained", row_contained_python_call, "the same, into a contained context"},
    {"pool", row_pool, "a small job in a pool of two workers"},
    {"pool-fresh", row_pool_fresh, "the same, each from a fresh state"},
    {"pool-array", row_pool_array, "a job that reads and writes a numpy array of 50 MB"},
    {"code", row_code, "code running in a context: an SQL query"},
    {"reset", row_reset, "reset and call, a tiny module"},
    {"reset-sqlite", row_reset_sqlite, "reset and call, libsqlite3"},
    {"live", row_live, "10,000 live tiny contexts, with 1,024 descriptors"},
    {"malloc", row_malloc, "malloc and free in a contained context, in a mix of sizes"},
    {"malloc-two", row_malloc_two, "the same, on two threads"},
    {"contained-python", row_contained_python, "a Python script in a contained context"},
    {"contained-sql", row_contained_sql, "an SQL query in a contained context"},
    {"contained-cycle", row_contained_cycle,
     "open, load, call, unload; contained, with stdio and malloc"},
    {"contained-first", row_contained_first, "the first contained load in a process"},
    {"system-calls", row_system_calls, "small reads, writes and stats in a contained context"},
    {"relative-stat", row_relative_stat, "a stat of a relative path in a contained context"},
    {"guarded", row_guarded, "a guarded call into a contained context"},
    {"contained-many", row_contained_many, "3,000 live contained contexts that have used stdio"},
    {"restore-python", row_restore_python, "a small job in CPython with numpy, and a restore"},
    {"restore-sql", row_restore_sql, "the same, a write to an SQLite database of 10 MB in memory"},
    {"restore-growth", row_restore_growth, "that job with ten times the untouched state"},
    {"restore-read", row_restore_after_reading, "a restore once an earlier job has read 400 MB"},
    {"restore-written", row_restore_after_writing, "the same, once it has written them"},
    {"restore-threads", row_restore_threads, "a job and a restore with four idle threads"},
    {"states", row_states, "the memory of 100 states of a heap of 100 MB that differ by 1%"},
    {"growth", row_growth, "a load among many live contexts"},
    {"growth-dlopen", row_growth_dlopen, "for comparison, a plain dlopen among many libraries"},
    {"growth-paths", row_growth_paths,
     "ten times the search paths: read them, and search them all"},
    {"growth-chain", row_growth_chain,
     "ten times the chain of imports: build, close and unload it"},
    {"growth-ladder", row_growth_ladder,
     "the same, where each context imports from the two before"},
    {"growth-symbols", row_growth_symbols,
     "ten times the symbols: explain, load, and look each up"},
    {"growth-threads", row_growth_threads,
     "ten times the threads alive at once: start and join them"},
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* The process that measures a row is started as `bench ONE_ROW NAME [--cpu]`, in the row's folder.
 */
#define ONE_ROW "--one-row"

/* Its exit status, unless it has failed. */
enum {
    MEASURED = 64,
    IS_MET = 1,
    IS_CLOSE = 2
};

static _Noreturn void measure_here(const struct row *row) {
    require((scratch_folder = getcwd(NULL, 0)) &&
                setenv("XDG_CACHE_HOME", scratch_folder, 1) == 0 &&
                setenv("XDG_CONFIG_HOME", scratch_folder, 1) == 0,
            "the row's folder");
    bool met = row->run();
    fflush(stdout);
    _exit(MEASURED | (met ? IS_MET : 0) | (was_close ? IS_CLOSE : 0));
}

static int measure_in_new_process(const struct row *row) {
    char *folder = format("%s/scratch-XXXXXX", subjects_folder);
    int status = 0;
    require(mkdtemp(folder), folder);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        require(chdir(folder) == 0, folder);
        execl(subject_path("bench"), "bench", ONE_ROW, row->name, use_cpu_time ? "--cpu" : NULL,
              NULL);
        give_up("bench");
    }
    require(child > 0 && waitpid(child, &status, 0) == child, "fork");
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

/* Where its code and data happen to lie moves a ratio by a few percent, for all of a process's
 * life. So a row that ends close to its limit, on either side, goes on until two processes agree.
 */
static bool run_row(const struct row *row) {
    unsigned votes[2] = {0};
    printf("%s: %s\n", row->name, row->title);
    for (bool is_first = true;; is_first = false) {
        int outcome = measure_in_new_process(row);
        bool met = outcome & IS_MET;
        if ((outcome & ~(IS_MET | IS_CLOSE)) != MEASURED)
            return false;
        if (++votes[met] == 2 || (is_first && !(outcome & IS_CLOSE)))
            return met;
    }
}

static size_t row_named(const char *name) {
    for (size_t i = 0; i < COUNT(rows); i++)
        if (strcmp(rows[i].name, name) == 0)
            return i;
    for (size_t i = 0; i < COUNT(rows); i++)
        fprintf(stderr, "  %-15s %s\n", rows[i].name, rows[i].title);
    errx(2, "%s is neither --cpu nor one of these rows", name);
}

int main(int argc, char **argv) {
    bool chosen[COUNT(rows)] = {false};
    bool all = true;
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--cpu") == 0)
            use_cpu_time = true;
        else if (strcmp(argv[i], ONE_ROW) != 0)
            all = !(chosen[row_named(argv[i])] = true);
    subjects_folder = dirname(realpath("/proc/self/exe", NULL));
    if (argc > 2 && strcmp(argv[1], ONE_ROW) == 0)
        measure_here(&rows[row_named(argv[2])]);
    printf("Medians of %s time. A ratio is the first line's time over that line's, with its "
           "quartiles.\n",
           use_cpu_time ? "CPU" : "elapsed");
    const char *missed = "";
    for (size_t i = 0; i < COUNT(rows); i++)
        if ((all || chosen[i]) && !run_row(&rows[i]))
            missed = format("%s %s", missed, rows[i].name);
    printf(*missed ? "Missed or failed:%s\n" : "No row misses what it must reach.%s\n", missed);
    return *missed != '\0';
}
