#!/usr/bin/env bats
# argp, err() and error() print what they always do, and their exits come back to the host.

load common
load native

setup_file() {
    executable outcome outcome.c
    executable complainer complainer.c
    mkdir "$BATS_FILE_TMPDIR/lib"
    shared_object "$BATS_FILE_TMPDIR/lib/complainer" executables/complainer.c
}

setup() {
    enter_native_sandbox
}

# The shared object does what the executable does, and is then unloaded.
like_the_executable() {
    local options=(--check-unload -L "$BATS_FILE_TMPDIR/lib")
    record native complainer "$@"
    record berth berth run "${options[@]}" complainer "$@"
    same_records "$@"
    record berth berth run --trace "${options[@]}" complainer "$@"
    cmp "$BATS_TEST_TMPDIR"/{native,berth}/end
    contains "$(<"$BATS_TEST_TMPDIR/berth/stderr")" 'a shared object' 'run: status'
}

@test "err and error" {
    local how
    for how in err errx error line warning; do
        like_the_executable "$how"
    done
}

@test "argp's own options" {
    local option
    for option in --help '-?' --usage --version -V --number=4 --he; do
        like_the_executable "$option" -n5
    done
}

@test "argp's complaints" {
    local word
    for word in --unknown -x --number extra argp_{error,failure,warning,usage,help}; do
        like_the_executable "$word"
    done
}

# bats test_tags=kernel
@test "exec and daemon end a shared object's run, and the host goes on to unload it" {
    local action
    for action in SIG_DFL SIG_IGN; do
        module successor.so 'int main(void) { signal(SIGCHLD, ACTION); execl("/nowhere", "x", NULL);
            execlp("sh", "sh", "-c", "echo successor; exit 4", NULL); }' -DACTION="$action"
        run -4 berth run --trace --check-unload ./successor.so
        contains "$output" $'\nsuccessor\n' 'run: status 4'
    done
    module daemon.so 'int main(void) { if (daemon(1, 1) == 0) puts("daemon"); return 9; }'
    run -0 berth run --trace --check-unload ./daemon.so
    contains "$output"$'\n' $'daemon\n' 'run: status 0'
}

# glibc has atexit only in a static library, so a module imports it only if it was linked without.
@test "an imported atexit runs its handler" {
    module bare.so 'static void last(void) { puts("last"); } int main(void) { return atexit(last); }' \
        -nostdlib
    run -0 berth run --check-unload ./bare.so
    equal "$output" last
}

@test "at_quick_exit does not hasten the end of a C++ object" {
    cat >quick.cpp <<'END'
#include <cstdio>
#include <cstdlib>
struct Loud { ~Loud() { std::fputs("destroyed\n", stderr); } };
int main() { std::at_quick_exit([] {}); static Loud loud; }
END
    shared_object quick.so quick.cpp
    run -0 berth run --trace --check-unload ./quick.so
    contains "${output#*run: status 0}" destroyed
}

@test "an executable that uses argp runs as a process" {
    contains "$(berth explain --context complainer 2>&1 || true)" 'as a process, since it uses argp_parse'
    as_native '' complainer --help
}
