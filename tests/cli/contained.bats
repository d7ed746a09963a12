#!/usr/bin/env bats
# Contained contexts through the command, the settings, the shell and the service.

load common

program() {
    printf '#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n%s\n' "$2" >"$1"
}

crasher() {
    program crash.c 'int *volatile p; int fall(void) { return *p; } int main(void) { return fall(); }'
}

hog() {
    program hog.c 'int main(void) { int n = 0; void *volatile p;
        while (n < 100 && (p = malloc(1 << 20))) n++; return n; }'
}

@test "a run that crashes prints the backtrace, and exits with 128 plus the signal" {
    crasher
    run -139 berth run --contain crash.c
    contains "$output" 'has crashed with SIGSEGV'
    contains "$output" ' in crash.c'
}

@test "a memory limit comes from the option or the settings" {
    hog
    run -100 berth run --contain hog.c
    run -10 berth run --memory-limit 10500K hog.c
    printf '[context]\nmemory_limit = 20800K\n' >berth.ini
    run -20 berth run hog.c
    run -125 berth run --memory-limit plenty hog.c
    contains "$output" plenty
}

@test "the settings can contain every run" {
    crasher
    printf '[context]\ncontained = yes\n' >berth.ini
    run -139 berth run crash.c
    contains "$output" 'has crashed'
}

@test "a contained program's threads do not hold up its unload" {
    program idle.c '#include <pthread.h>
        static void *idle(void *p) { pause(); return p; }
        int main(void) { pthread_t t; return pthread_create(&t, 0, idle, 0); }'
    run -125 berth run --check-unload idle.c
    run -0 berth run --contain --check-unload idle.c
}

@test "real programs give the same results when contained" {
    local command
    for command in "sqlite3 :memory: 'select 6 * 7'" "xz -T2 -c $ROOT/README.md" \
        "lua5.4 -e 'print(io.popen(\"echo \$HOME\"):read(), os.date(nil, 0))'" \
        "sort $ROOT/README.md" \
        "mawk 'END { print NR }' $ROOT/README.md" "bash -c 'echo a | tr a b'" "ls -l /usr"; do
        eval "$command" >native
        eval "(ulimit -v 4194304; berth run --contain --check-unload $command)" >contained
        cmp native contained
    done
}

@test "the shell contains, reports usage, outlives a crash and terminates" {
    program work.c 'void *volatile p; int take(void) { return !(p = malloc(3 << 20)); }
        int fall(void) { abort(); }'
    run berth shell <<'END'
contain box 8M
load box work.c
call box take
usage box
call box fall
reset box
call box take
terminate box
END
    contains "$output" 'has crashed with SIGABRT'
    contains "$output" 'memory'
    equal "$(grep -cx 0 <<<"$output")" 2
}

@test "an app contains a plugin through the contexts service" {
    crasher
    cat >app.c <<'END'
#include <berth_app.h>
#include <stdio.h>
int main(void) {
    const berth_contexts_service *contexts = berth_service(BERTH_CONTEXTS_SERVICE);
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED};
    berth_usage usage = {sizeof usage};
    berth_context *box;
    int code = 0;
    if (contexts->open_with(contexts, &options, &box) ||
        contexts->run(box, "./crash.c", (const char *[]){"crash", 0}, 0, &code) != BERTH_CRASHED ||
        contexts->usage(box, &usage) || contexts->terminate(box, 1000))
        return puts(contexts->error());
    contexts->close(box);
    return code - 128;
}
END
    run -11 berth run app.c
}

# bats test_tags=kernel
@test "a contained program is the host of its children, with its own folder, variables and streams" {
    mkdir -p inner/deeper
    cp "$BUILD/samples/counter.so" inner/
    cat >app.c <<'END'
#include <berth_app.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static const berth_contexts_service *contexts;
static int report(const char *folder, const int *streams) {
    const char *words[] = {"sh", "-c", "echo ${PWD##*/} $COLOUR", 0};
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED, .folder = folder,
                                     .streams = streams};
    berth_context *box;
    return contexts->open_with(contexts, &options, &box) || contexts->run(box, "sh", words, 0, &(int){0});
}
int main(void) {
    berth_context *one, *two;
    contexts = berth_service(BERTH_CONTEXTS_SERVICE);
    if (chdir("inner") || setenv("COLOUR", "red", 1) || dup2(creat("out", 0600), 1) != 1 ||
        contexts->open(contexts, 0, &one) || contexts->load(one, "./counter.so") ||
        contexts->symbol(one, "./counter.so", "count", &(berth_handle){0}) ||
        contexts->open(contexts, 0, &two) || contexts->add_path(two, ".") ||
        contexts->load(two, "counter.so") || report(0, 0) || report("deeper", (int[]){-1, 1, 1}))
        return fputs(contexts->error(), stderr), 1;
    return close(2) || !report(0, (int[]){-1, 2, -1});
}
END
    run -0 berth run --contain app.c
    equal "$(cat inner/out)" $'inner red\ndeeper red'
}

# bats test_tags=kernel
@test "under valgrind or a sanitizer, containment is refused and says why" {
    run -125 valgrind -q "$BUILD/bin/berth" run --contain "$BUILD/samples/hello.so"
    contains "$output" 'cannot be contained under valgrind'
    ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=$(gcc -print-file-name=libasan.so) \
        run -125 "$BUILD/bin/berth" run --contain "$BUILD/samples/hello.so"
    contains "$output" 'cannot be contained under a sanitizer'
}

@test "the sample replaces the interpreters that crash" {
    local crash='__import__("ctypes").string_at(8)'
    run -0 "$BUILD/samples/interpreters" "$BUILD/samples/python.so" "$crash" "$crash" "$crash" \
        'numpy.arange(10).sum()' 'numpy.ones((99, 99)).dot(numpy.ones((99, 99))).sum()'
    equal "$(grep -c 'has crashed with SIGSEGV' <<<"$output")" 3
    contains "$output" 'sum() = 45'
    contains "$output" 'sum() = 970299.0'
}

@test "the shell takes a checkpoint, and goes back to it" {
    run -0 berth shell <<END
contain box
load box $ROOT/samples/counter/counter.c
call box count
checkpoint box
call box count
restore box
call box count
END
    equal "${lines[*]}" '1 2 2'
}

@test "an app undoes a plugin's work, and an interrupt, through the contexts service" {
    cat >app.c <<'END'
#include <berth_app.h>
#include <stdio.h>
static const berth_contexts_service *contexts;
static berth_handle count;
static int invoke(void *function, void *unused) { return ((int (*)(void))function)(); }
static int show(void) {
    int value = 0;
    return (contexts->handle_call(count, invoke, 0, &value) ? puts("refused")
                                                            : printf("%d\n", value)) < 0;
}
int main(int argc, char **argv) {
    berth_context_options options = {sizeof options, BERTH_CONTEXT_CONTAINED};
    berth_context *box;
    contexts = berth_service(BERTH_CONTEXTS_SERVICE);
    if (contexts->open_with(contexts, &options, &box) || contexts->load(box, argv[1]) ||
        contexts->symbol(box, 0, "count", &count) || show() || contexts->checkpoint(box) ||
        show() || contexts->interrupt(box) || show() || contexts->restore(box) || show())
        return puts(contexts->error());
    return 0;
}
END
    run -0 berth run --check-unload app.c "$ROOT/samples/counter/counter.c"
    equal "${lines[*]}" '1 2 refused 2'
}

@test "the sample serves each job clean, and outlives one that crashes or hangs" {
    run -0 "$BUILD/samples/jobs" "$BUILD/samples/python.so" <<'END'
setattr(numpy, "pi", 3) or numpy.pi
__import__("ctypes").string_at(8)
sum(iter(int, 1))
__import__("time").sleep(99)
round(numpy.pi, 2)
END
    equal "${lines[0]}" 3
    contains "${lines[1]}" 'has crashed with SIGSEGV'
    equal "${lines[*]: -3}" 'out of time out of time 3.14'
}

# Many small aarch64 machines have so few. berth tells their number by where the first stack lies.
# bats test_tags=kernel
@test "contexts fit into 39 bits of address" {
    module narrow.so 'unsigned long getauxval(unsigned long type) {
        unsigned long (*real)(unsigned long) = dlsym(RTLD_NEXT, "getauxval");
        return type == 25 ? 0x7fffff0000 : real(type); }'
    module where.so 'int main(void) {
        for (int i = 0; i < 40; i++)
            if ((unsigned long)memset(malloc(5 << 20), 1, 4096) >> 39 || (unsigned long)malloc(99999) >> 39) return 1;
        return (unsigned long)&(int){0} >> 39 != 0; }'
    run -1 berth run --contain ./where.so
    LD_PRELOAD=$PWD/narrow.so berth run --contain ./where.so
    LD_PRELOAD=$PWD/narrow.so "$BUILD/tests/api/heap_test"
    LD_PRELOAD=$PWD/narrow.so ONLY='every_kind*' "$BUILD/tests/api/checkpoint_test"
}
