#!/usr/bin/env bats
# berth run: targets, entry points, and what reaches the program.
# shellcheck disable=SC2154,SC2016 # bats sets $stderr; quoted code is not for this shell

load common

ECHO='int main(int c, char **v) { for (int i = 0; i < c; i++) printf("[%s]", v[i]); return 0; }'

@test "the program's status is berth's, returned or given to exit" {
    module returns.so 'int main(void) { return 7; }'
    module exits.so 'static void deep(void) { exit(3); } int main(void) { deep(); return 0; }'
    run -7 berth run --check-unload returns
    run -3 berth run --check-unload exits
    equal "$output" ""
}

@test "arguments arrive unchanged, and options end at TARGET or --" {
    module echo.so "$ECHO"
    run -0 berth run echo '' 'a b' --trace -- '$x' 'ü'
    equal "$output" '[echo][][a b][--trace][--][$x][ü]'
    cp echo.so ./-odd.so
    run -0 berth run -- -odd 1
    equal "$output" '[-odd][1]'
}

@test "the standard streams and other descriptors are as for a direct start" {
    module copy.so 'int main(void) { for (int c; (c = getchar()) != EOF;) putchar(c);
        fputs("note", stderr); for (int d = 3; d < 999; d++) if (dup2(d, d) == d) printf(" %d", d); }'
    cc -o native -xc - <<<'int main(void);' -xnone ./copy.so
    run -0 --separate-stderr berth run copy <<<'input'
    equal "$output" "$(./native <<<'input' 2>/dev/null)"
    equal "$stderr" note
}

@test "it runs with its standard streams closed" {
    module closed.so 'int main(void) { return (dup(0) < 0) + (dup(1) < 0) + (dup(2) < 0); }'
    run -3 bash -c 'berth run closed <&- >&- 2>&-'
}

@test "a signal ends the program as it would end a process, and ignored ones stay ignored" {
    module raises.so 'int main(int c, char **v) { raise(atoi(v[1])); return 9; }'
    run -0 perl -e 'system @ARGV; print $? & 127' berth run raises 15
    equal "$output" 15
    run -9 bash -c 'trap "" TERM; berth run raises 15'
}

@test "each form of TARGET chooses its app folder" {
    module app/echo.so "$ECHO"
    printf '[app]\nprogram = echo\n' >app/berth.ini
    equal "$(berth run ./app 1)" '[echo][1]'
    equal "$(berth run app/echo.so 2)" '[app/echo.so][2]'
    cd app
    equal "$(berth run)" '[echo]'
    equal "$(berth run . 3)" '[echo][3]'
    equal "$(berth run echo.so)" '[echo.so]'
}

@test "a bare name is tried as NAME, NAME.so and libNAME.so, in that order" {
    module libtool.so 'int main(void) { return 3; }'
    run -3 berth run tool
    module tool.so 'int main(void) { return 2; }'
    run -2 berth run tool
    module tool 'int main(void) { return 1; }'
    run -1 berth run tool
}

@test "a link to a program finds the settings beside the real file" {
    module app/lib/libdep.so 'int dep(void) { return 5; }'
    module app/app.so 'int dep(void); int main(void) { return dep(); }' -Lapp/lib -ldep
    printf '[search]\npath = lib\n' >app/berth.ini
    mkdir bin
    ln -s ../app/app.so bin/app
    run -5 berth run bin/app
}

@test "the entry point is --entry, [app] entry, main, then NAME_main" {
    local others='int one(void) { return 1; } int two(void) { return 2; } int my_tool_main(void) { return 4; }'
    module libmy-tool.so.1 "$others"
    run -4 berth run ./libmy-tool.so.1
    module libmy-tool.so.1 "$others int main(void) { return 3; }"
    run -3 berth run ./libmy-tool.so.1
    ini '[app]' 'entry = two'
    run -2 berth run ./libmy-tool.so.1
    run -1 berth run --entry one ./libmy-tool.so.1
}

@test "the entry point is never a dependency's, and never data" {
    module libdep.so 'int main(void) { return 0; } int dep;'
    module app.so 'extern int dep; int table[2]; int get(void) { return dep; }' -L. -ldep
    run -126 berth run app
    contains "$output" 'no entry point' 'app_main'
    run -126 berth run -e table app
    contains "$output" 'table is not a function'
    run -126 berth run -e absent app
    contains "$output" 'absent is not among its exports'
}

@test "atexit handlers run when the run ends, destructors at the unload" {
    module app.so 'static void bye(void) { puts("atexit"); }
        __attribute__((destructor)) static void last(void) { puts("destructor"); }
        int main(void) { atexit(bye); printf("main "); exit(4); }'
    run -4 berth run --trace --check-unload app
    [[ $output == *$'main atexit\n'*'run: status 4'*'unload: gone'* ]]
    contains "$output" destructor
}

@test "a held context changes neither the exit nor the status, but --check-unload names the holder" {
    module app.so '#include <pthread.h>
        static void *sleeper(void *x) { for (;;) pause(); return x; }
        int main(void) { pthread_t t; pthread_create(&t, 0, sleeper, 0); puts("out"); return 6; }'
    ini '[context]' 'unload_timeout = 20m'
    run -6 berth run app
    equal "$output" out
    ini '[context]' 'unload_timeout = 20ms'
    run -125 --separate-stderr berth run --check-unload app
    equal "$output" out
    contains "$stderr" 'still held' 'sleeper in app.so'
}

@test "--trace and BERTH_TRACE show each phase and resolution with its time, on stderr" {
    module libdep.so 'int dep;'
    module app.so 'extern int dep; int main(void) { close(2); return dep; }' -L. -ldep
    for command in 'berth run --trace app' 'BERTH_TRACE=1 berth run app'; do
        run -0 --separate-stderr bash -c "$command"
        equal "$output" ""
        for phase in config container 'resolve app' 'resolve libdep.so' link construct run unload; do
            [[ $stderr =~ [0-9]\.[0-9]{3}\ ms\ \ $phase ]]
        done
    done
    equal "$(BERTH_TRACE=0 berth run app 2>&1)" ""
}

@test "no search path reaches the environment" {
    module env.so 'int main(void) { for (char **e = environ; *e; e++) puts(*e); return 0; }'
    ini '[search]' 'path = lib'
    run -0 env -i "$BUILD/bin/berth" run -L other env
    equal "$output" "BERTH_VERSION=$(berth --version | cut -d' ' -f2)"
}

@test "a world-writable folder that was not named supplies nothing" {
    module app.so 'int main(void) { return 5; }'
    ini '[app]' 'program = app'
    chmod 777 .
    run -127 berth run app
    contains "$output" 'world-writable' 'name the folder'
    run -125 berth run
    contains "$output" 'world-writable'
    run -5 berth run .
    run -5 berth run -L . app
    run -5 berth run -c berth.ini
}

@test "another user's folder supplies nothing for a bare name" {
    ((EUID == 0)) || skip "only root can give a folder away"
    module app.so 'int main(void) { return 5; }'
    chown 65534 .
    run -127 berth run app
    contains "$output" 'another user'
    run -5 berth run ./app.so
}

@test "--help and --version go to stdout" {
    run -0 --separate-stderr berth --help
    contains "$output" 'berth run' 'berth pack'
    contains "$(berth run -h)" 'Usage: berth run' --check-unload
    lacks "$(berth run -h)" --with-libc
    contains "$(berth help pack)" 'Usage: berth pack' --with-libc
    [[ $(berth --version) =~ ^berth\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    run -125 bash -c 'berth --help >/dev/full'
}

@test "mistakes in the command line give 125 and say which" {
    refuses() {
        run -125 --separate-stderr berth "${@:2}"
        contains "$stderr" "$1"
        equal "$output" ""
    }
    refuses Usage
    refuses "'walk' is not one of" walk
    refuses 'unknown option --fast' run --fast x
    refuses '--lib takes a folder' run -L
    refuses '--trace takes no value' run --trace=1 x
    refuses '--json does not apply to berth run' run --json x
    refuses 'cannot go with --process' run --check-unload --process x
    refuses "'novalue' is not KEY=VALUE" run -D novalue x
    refuses 'nothing to run' run
    refuses 'missing.ini' run -c missing.ini x
    refuses 'options come first' explain x --json
}
