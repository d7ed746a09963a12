#!/usr/bin/env bats
# The library runs executables again and again. The host, repeat.c, checks its own state each time.
# shellcheck disable=SC2016 # the programs expand these

load common
load native

setup_file() {
    executable probe probe.c -rdynamic -pthread
    executable vandal vandal.c -lm
    executable workers workers.cpp -pthread
    executable fixed probe.c -no-pie -pthread
    host_program "$BATS_FILE_TMPDIR/bin/repeat" executables/repeat.c -lm
}

setup() {
    enter_native_sandbox
    printf '%s\n' pear apple 'süß' >words
}

# repeats COMMAND...: three runs in one host print what three native runs do.
repeats() {
    local status
    for _ in 1 2 3; do
        status=0
        printf 'run: '
        KEPT=yes TZ=HST5 "$@" || status=$?
        echo "status $status"
    done >native.out 2>native.err </dev/null
    repeat 3 "$@" >berth.out 2>berth.err </dev/null || {
        cat berth.err
        return 1
    }
    diff -u native.out berth.out
    diff -u native.err berth.err
}

# bats test_tags=kernel
@test "a program that changes everything finds a new process each time, and leaves no mark" {
    repeats vandal -xy
    contains "$(cat berth.out)" 'run 1, C, messages' 'status 7'
    repeats vandal -xy abruptly
}

@test "Debian's tools repeat" {
    repeats sort -r words
    repeats sort --no-such-option
    repeats wc -m words missing
    repeats grep -c 'ü.$' words
    repeats sed -n '2{p;q5}' words
    repeats date -u -d @0
    repeats rev words
    repeats column words
    repeats find . -name words
    repeats gzip -nc words
    repeats bzip2 -c words
    repeats jq -R length words
    repeats sqlite3 :memory: 'select 6 * 7' 'no sql'
    repeats git hash-object words
    repeats lua5.4 -e 'print(require("lpeg").P"a":match"a") io.open("words") os.exit(3)'
    repeats workers
}

@test "shells repeat, whatever they do to descriptors" {
    repeats bash -c 'exec 3>&1 4<words 40>&2 1>&2; cd /; ulimit -Sn 90; read -ru4 a; echo "$a" >&3'
    repeats bash -c 'trap "echo bye" EXIT INT; echo $(cat words | wc -l); exec 2>&- 3>&- 4>&-'
    repeats dash -c 'umask 77; cat words | tac; exit 3'
}

# bats test_tags=kernel
@test "exec ends the run and not the host" {
    repeats env A=1 sh -c 'echo $A; exit 4'
    repeats bash -c 'exec cat words missing'
    repeats probe successor cat
    repeats probe end _exit
}

@test "a status has eight bits, as a process's has" {
    repeats probe end exit
    contains "$(cat berth.out)" 'status 44'
}

# bats test_tags=kernel
@test "runs repeat from cached images, and in a context that is reset" {
    CACHE=1 repeats vandal
    CACHE=1 repeats lua5.4 -e 'print(require("lpeg").P"a":match"a")'
    CACHE=1 repeats bash -c 'for n in {3..60}; do eval "exec $n<words"; done; cat <&5'
    RESET=1 run -0 --separate-stderr repeat 2 vandal -- workers -- date -u -d @0 +%Z
    equal "$(grep -c 'run 1, C\|static destructor\|UTC' <<<"$output")" 12
}

@test "two executables run at the same time" {
    host_program overlap executables/overlap.c -pthread
    run -0 ./overlap
    equal "${lines[*]}" 'meanwhile afterwards'
}

# bats test_tags=kernel
@test "programs take turns" {
    run -0 --separate-stderr repeat 2 rev words -- vandal -- head -n1 words -- basename a/b
    equal "$(grep -c '^run: raep\|^run: pear\|status 7\|^run: b$' <<<"$output")" 8
}

# bats test_tags=kernel
@test "a hundred runs use up nothing" {
    ulimit -n 128
    run -0 --separate-stderr repeat 100 vandal -- sqlite3 shop.db '.output log' 'select 1' '.exit 3'
    equal "$(grep -c 'status [37]$' <<<"$output")" 200
}

@test "the host keeps the input that it has read ahead" {
    READ=1 run -0 repeat 1 cat <words
    equal "$output" $'pear\nrun: status 0\napple'
}

@test "each run goes on in standard input where the last one stopped" {
    run -0 repeat 2 sed 1q <words
    equal "$output" $'run: pear\nstatus 0\nrun: apple\nstatus 0'
}

@test "the library starts a process only if it may" {
    run -11 repeat 1 fixed end return
    contains "$output" 'can only run as a process of its own, since it is not position-independent'
    [[ ! -e left-open ]]
    ALLOW=1 repeats fixed end return
    ALLOW=1 run -0 repeat 1 fixed end 15
    contains "$output" 'status 143'
}

# bats test_tags=kernel
@test "a status that the host has thrown away is an error" {
    ALLOW=1 IGNORE_CHILDREN=1 run -1 repeat 1 fixed end return
    contains "$output" 'its status is lost'
    IGNORE_CHILDREN=1 repeats env sh -c 'exit 4'
}
