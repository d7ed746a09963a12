/* Rows that start processes: the berth command, and a compiler. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *berth_command(void) {
    return subject_path("../bin/berth");
}

static bool compare_commands(struct goal goal, const char **own, const char *peer_name,
                             const char **peer) {
    return compare(goal, (struct side[]){{"berth", spawn, own}, {peer_name, spawn, peer}, {0}});
}

bool row_run(void) {
    return compare_commands((struct goal){1.75, 1.3},
                            WORDS(berth_command(), "run", subject_path("hello.so")),
                            "the executable", WORDS(subject_path("hello")));
}

bool row_run_sqlite(void) {
    return compare_commands((struct goal){1.5, 1.2},
                            WORDS(berth_command(), "run", "sqlite3", ":memory:", "select 1"),
                            "native", WORDS("sqlite3", ":memory:", "select 1"));
}

/* The bundle has a copy of the program and of one of its libraries. */
static bool compare_with_wrapper(const char *program, const char *library, const char *argument) {
    const char *script =
        format("mkdir bin lib && ln -s /usr/share && cp /usr/bin/%s bin && cp $(ldd bin/%s | awk "
               "'/%s/ { print $3 }') lib && chmod +x wrapper && sleep 2",
               program, program, library);
    write_file("berth.ini", "[search]\npath = lib\n");
    write_file("wrapper",
               format("#!/bin/sh\nexport LD_LIBRARY_PATH=%s/lib\nexec %s/bin/%s \"$@\"\n",
                      scratch_folder, scratch_folder, program));
    spawn(WORDS("sh", "-c", script));
    return compare_commands((struct goal){1.15, 1},
                            WORDS(berth_command(), "run", format("bin/%s", program), argument),
                            "a wrapper script", WORDS("./wrapper", argument));
}

bool row_bundle_sqlite(void) {
    return compare_with_wrapper("sqlite3", "libsqlite3", "--version");
}

bool row_bundle_curl(void) {
    return compare_with_wrapper("curl", "libcurl", "--version");
}

bool row_bundle_cmake(void) {
    return compare_with_wrapper("cmake", "libarchive", "--version");
}

bool row_run_source(void) {
    return compare_commands(
        (struct goal){1.3, 1.1}, WORDS(berth_command(), "run", subject_path("hello.c")),
        "berth run hello.so", WORDS(berth_command(), "run", subject_path("hello.so")));
}

/* No two texts are alike, so the cache of compilations never helps. */
static int next_text(char text[static 64]) {
    static int answer;
    snprintf(text, 64, "int answer(void) { return %d; }\n", ++answer);
    return answer;
}

static void compile_and_call(const void *runtime) {
    char text[64];
    struct library library = {.function = "answer", .answer = next_text(text)};
    berth_context *context = NULL;
    require_ok(berth_context_open((berth_runtime *)runtime, NULL, &context));
    require_ok(berth_context_load_bytes(context, "answer.c", text, strlen(text)));
    call_in(context, &library);
    unload(context);
}

bool row_tcc(void) {
    char text[64];
    next_text(text);
    write_file("answer.c", text);
    berth_runtime *runtime = open_runtime("[loader source]\ncompiler = tcc\n");
    const char **tcc = WORDS("tcc", "-shared", "answer.c", "-o", "answer.so");
    return compare(
        (struct goal){0},
        (struct side[]){{"berth", compile_and_call, runtime}, {"tcc -shared", spawn, tcc}, {0}});
}

static const char *dotnet_program(const char *name) {
    const char *path = subject_path(format("../tests/dotnet/%s", name));
    const char *root = getenv("DOTNET_ROOT");
    if (root && *root && access(path, R_OK) == 0)
        return path;
    puts("  skipped: there is no .NET SDK");
    return NULL;
}

static const char *dotnet(void) {
    return format("%s/dotnet", getenv("DOTNET_ROOT"));
}

bool row_run_dotnet(void) {
    const char *hello = dotnet_program("hello.dll");
    return !hello || compare_commands((struct goal){1.3}, WORDS(berth_command(), "run", hello),
                                      "dotnet", WORDS(dotnet(), hello));
}

/* berth always verifies an unload, so the first peer does too. */
bool row_dotnet(void) {
    const char *cycle = dotnet_program("cycle.dll");
    struct library tiny = tiny_library();
    const char **verified = WORDS(dotnet(), cycle, "20", "verify");
    const char **unverified = WORDS(dotnet(), cycle, "100");
    return !cycle || compare((struct goal){.inverted = true},
                             (struct side[]){{"berth", context_cycle, &tiny},
                                             {".NET, each seen collected", NULL, verified,
                                              .batch = 1, .report = spawn_for_number},
                                             {".NET, collected at the end", NULL, unverified,
                                              .batch = 1, .report = spawn_for_number},
                                             {0}});
}
