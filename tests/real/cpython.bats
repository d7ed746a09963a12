#!/usr/bin/env bats
# The modules of CPython's own suite that face the system, in three processes and in three contained
# contexts of one process. A test that passes in all the processes must pass in all the contexts.

load ../cli/common

# loses_none MODULE...
loses_none() {
    local words=(/usr/bin/python3 -B "$ROOT/tests/real/list_passes.py" "$@") n processes=()
    ulimit -n "$(ulimit -Hn)"
    mkdir -p {processes,contexts}/{0,1,2}
    for n in 0 1 2; do
        (cd "processes/$n" && offline env --default-signal "${words[@]}" >log 2>&1 3>&-) &
        processes+=($!)
    done
    run_in_contexts "${words[@]}"
    wait "${processes[@]}"
    in_all processes >expected
    [[ -s expected ]]
    echo "# $(wc -l <expected) tests pass in processes" >&3
    # Some of these tests measure time, so a loss counts only if it repeats. A crash always counts.
    in_all contexts | comm -13 - expected >lost
    if [[ -s lost ]]; then
        sed 's/^/# lost once: /' lost >&3
        run_in_contexts "${words[@]}"
        in_all contexts | comm -13 - expected >lost
    fi
    [[ ! -s lost ]] || grep -h -A25 '^FAIL:\|^ERROR:' contexts/*/log || cat lost
    equal "$(cat lost)" ''
}

run_in_contexts() {
    (cd contexts && offline "$BUILD"/tests/real/{three_at_once,interpreter.so} "$@" 3>&-)
}

# Some tests look up names, or listen on every address. They get a network with only a loopback.
offline() {
    local isolate=(unshare --net)
    ((EUID == 0)) || isolate+=(--map-root-user)
    "${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

in_all() {
    for each in "$1"/*/passed; do sort -u "$each"; done | sort | uniq -c | awk '$1 == 3 { print $2 }'
}

@test "files and folders" {
    loses_none os posix posixpath fileio file tempfile shutil glob pathlib fcntl mmap stat \
        filecmp fileinput zipimport dbm_dumb
}

@test "waiting, time, locales and accounts" {
    loses_none select selectors poll epoll time locale _locale strftime pwd grp resource getopt
}

@test "sockets, streams and handlers of faults" {
    loses_none socket io file_eintr faulthandler syslog
}

@test "signals, threads and children" {
    loses_none signal threadsignals thread threading_local popen pty openpty wait3 wait4 fork1 \
        subprocess
}
