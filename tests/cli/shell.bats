#!/usr/bin/env bats
# berth shell
# shellcheck disable=SC2154 # bats sets $stderr

load common

setup() {
    enter_sandbox
    cp "$BUILD/samples/counter.so" .
}

@test "the lifetime story: two instances, an object that holds, the reason, the release, gone" {
    run -0 berth shell <<'END'
# a comment, and a blank line

load a counter
load b counter
call a count
call a count
call b count
new a tab tally_new tally_free 40
unload a
collect
why a
why b
drop tab
why a
collect
unload b
load a counter
call a count
END
    equal "$output" '1
2
1
a: unloading, held by
  handle "object tab from tally_new"
a: unloading
a: unloading, held by
  handle "object tab from tally_new"
b: open, and nothing holds it
a: unloading, and nothing holds it
a: gone
b: gone
1'
}

@test "list shows contexts, modules and objects, and reset gives fresh globals" {
    run -0 berth shell <<<$'load a counter\nnew a x tally_new tally_free\nlist\ndrop @x\ncall a count\nreset a\ncall a count'
    equal "$(grep -v '(shared)' <<<"$output")" $'a: open\n  counter.so\n@x: object\n1\n1'
}

@test "call passes integers, numbers, text and objects, and prints each type" {
    module mix.so 'double mix(int a, double x, const char *s, double y) { return a * x + strlen(s) * y; }
        const char *same(const char *s) { return s; } long big(long n) { return n << 32; } int minus(void) { return -1; }'
    run -0 berth shell <<'END'
load a mix
load a counter
call a mix:double -2 15e-1 "four" .25
call a same:string =12
call a same:string 0
call a big:long 0x10
call a minus
call a minus:void
new a t tally_new tally_free 010
call a tally_add:long @t 5
END
    equal "$output" $'-2\n12\n(null)\n68719476736\n-1\n15'
}

@test "a failed line is reported with its number, the rest runs, and the status is 125" {
    module quits.so 'int quits(void) { exit(3); }'
    run -125 --separate-stderr berth shell <<'END'
load a absent
call a count
load a counter
load a counter
call a absent
call a count:float
call a tally_add @none 1
load a quits
call a quits
frobnicate
unload
load a "open
call a count
quit
call a count
END
    equal "$output" 1
    contains "$stderr" 'line 1: cannot load absent' "line 2: there is no context 'a'" 'line 4: counter is already loaded' \
        'line 5: ' 'no symbol absent' "line 6: 'float' is not" "line 7: there is no object 'none'" \
        'line 9: the code called exit(3)' "line 10: unknown command" 'line 11: usage: unload CONTEXT' 'line 12: the quote'
}

@test "at a terminal it prompts, and a mistake does not change the status" {
    run -0 script -qec 'berth shell' /dev/null <<<$'nonsense\nhelp\nquit'
    contains "$output" 'berth> ' 'unknown command' 'why        CONTEXT'
}

@test "call finds a function of a shared library" {
    run -0 berth shell <<<$'load a libm.so.6\ncall a cos:double 0.0'
    equal "${lines[-1]}" 1
}

@test "a variable is not called" {
    module data.so 'int plain; _Thread_local int own; void *make(void) { return &plain; }'
    run -125 berth shell <<<$'load a data\ncall a plain\ncall a own\nnew a x make plain'
    contains "$output" 'line 2: plain is a variable' 'line 3: own is a variable' 'line 4: plain is a variable'
}

@test "a contained context gets its folder, environment, streams and stack" {
    module echo.so 'void go(void) {
        char word[16], large[1 << 20] = "";
        scanf("%15s", word), printf("%s %s%s\n", word, getenv("COLOUR"), large), fflush(stdout);
        fprintf(stderr, "%s\n", getenv("HOME") ? "home" : "no home"), fclose(fopen("mark", "w")); }' -O0
    mkdir 'a room' && echo typed >in
    run -125 berth shell <<'END'
contain a 'folder=a room' env=COLOUR=red stdin=in stdout=out stderr=err stack=2M
load a ./echo.so
call a go:void
contain b stack=256K
load b ./echo.so
call b go:void
contain c colour=red
END
    equal "$(cat out err && ls 'a room')" $'typed red\nno home\nmark'
    contains "$output" 'context "b" has crashed' "'colour=red' is not folder="
}

@test "a context goes to any of its named states" {
    run -125 --separate-stderr berth shell <<'END'
contain a
load a counter
checkpoint a zero
call a count
checkpoint a one
restore a zero
call a count
restore a one
call a count
forget one
restore a one
END
    equal "${lines[*]}" '1 1 2'
    contains "$stderr" "there is no state 'one'"
}

@test "a descriptor that is given is the context's to close, and one that is taken stays" {
    module probe.so '#include <fcntl.h>
        int is_open(int number) { return fcntl(number, F_GETFD) >= 0; }'
    run -0 berth shell 8</dev/null 9</dev/null <<'END'
contain a
load b ./probe.so
give a 8
give a 9
take a 9
unload a
call b is_open 8
call b is_open 9
END
    equal "${lines[*]:1}" '0 1'
}
