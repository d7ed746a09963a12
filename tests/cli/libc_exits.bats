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

@test "an executable that uses argp runs as a process" {
    contains "$(berth explain --context complainer 2>&1 || true)" 'as a process, since it uses argp_parse'
    as_native '' complainer --help
}
