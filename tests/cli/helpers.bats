#!/usr/bin/env bats
# The helpers of common.bash fail when they should. Every other file relies on that.
# shellcheck disable=SC2016 # the lines are for another bats

load common

# verdict LINE: runs a test of that one line, with a berth that prints its arguments and crashes.
verdict() {
    mkdir -p crashing/bin
    printf '#!/bin/sh\necho "$@"\nkill -KILL $$\n' >crashing/bin/berth
    chmod +x crashing/bin/berth
    printf 'load %q\n@test "inner" {\n%s\n}\n' "$ROOT/tests/cli/common" "$1" >inner.bats
    env -i PATH="$PATH" BUILD="$PWD/crashing" TMPDIR="$PWD" "$BATS_ROOT/bin/bats" --tap inner.bats 3>&-
}

# fails REASON LINE...
fails() {
    local line
    for line in "${@:2}"; do
        run -1 verdict "$line"
        contains "$output" 'not ok 1 inner' "$1"
    done
}

@test "a crash fails the test from a substitution, whatever takes its output" {
    fails 'line 3: status 137 in a subshell' 'lacks "$(berth a)" b' 'equal "$(berth a | cat)" a' \
        '[[ $(berth a) == a ]]' 'for _ in $(berth); do false; done' 'diff <(berth a) <(echo a)' \
        'run -0 cat <<<"$(berth a)"'
}

@test "a crash fails the test from the start of a pipeline" {
    fails 'status 137' 'berth a | cat'
}

@test "a command may fail under run, or in a condition" {
    run -0 verdict 'run -137 berth; equal "$(berth a || true)" a; if [[ $(berth) ]]; then false; fi'
}

@test "a check that any text would pass is refused" {
    run -1 lacks '' part
    run -1 lacks text part text
    run -1 contains text
    run -1 contains text text ''
    run -1 equal ''
}

@test "a background process that has crashed is noticed" {
    fails 'has status 3' 'sh -c "exit 3" & wait $! || kill_running $!'
    sleep 600 3>&- &
    kill_running $!
}

@test "signal_job signals no process but a running job" {
    sh -c 'exit 0' &
    ended=$!
    wait "$ended"
    for id in "$ended" 0 -1 "$PPID"; do
        signal_job 0 "$id" && return 1
    done
    sleep 60 3>&- &
    # Until its exec, the job is a copy of this shell, whose traps would catch any other signal.
    signal_job KILL $!
    code=0
    wait $! 2>/dev/null || code=$?
    equal "$code" 137
}

@test "an isolated command sees no other process, keeps its status, and leaves nothing running" {
    run -0 "$ROOT/tests/isolated" true
    [[ -z $output ]] || skip "this user cannot have a PID namespace"
    # shellcheck disable=SC2016 # for the inner shell
    run -7 "$ROOT/tests/isolated" sh -c 'flock left sleep 60 & sleep 0.1; echo $PPID; exit 7' 3>&-
    equal "$output" 1
    flock -n left true
}
