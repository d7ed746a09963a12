#!/usr/bin/env bats
# A start of a process that is repeated from the cache must equal one that is worked out.

load common

library() {
    module "$1" "int f(void) { return $2; }" -Wl,-soname,libf.so
}

# tool OUTPUT [FLAG...]: prints what libf gives, and its arguments.
tool() {
    mkdir -p "$(dirname "$1")"
    cc -o "$1" -xc - -Llib -lf "${@:2}" <<<'#include <stdio.h>
        int f(void);
        int main(int argc, char **argv) {
            printf("%d", f());
            for (int i = 1; i < argc; i++) printf(" %s", argv[i]); }'
}

setup() {
    enter_sandbox
    library lib/libf.so 1
    tool bin/tool
    ini '[search]' 'path = first' 'path = lib' 'path = bin' '[commands]' 'go = tool fast'
}

# The environment is part of the key, and bash varies these two.
berth() {
    env -u _ -u SHLVL berth "$@"
}

# calls ARG...: the system calls on paths that berth makes before it starts the program.
calls() {
    env -u _ -u SHLVL strace -o "$BATS_TEST_TMPDIR/calls" -e trace=file berth run "$@" >/dev/null
    awk '/^execve/ && ++starts == 2 { exit } /^getcwd/ { begun = 1 } begun' "$BATS_TEST_TMPDIR/calls"
}

is_repeated() {
    [[ $(calls "$@") != *'/berth/checked/'* ]]
}

# remembered ARG...: gives the output of a start that is repeated.
remembered() {
    eventually is_repeated "$@"
    berth run "$@"
}

@test "a repeated start takes new arguments, and keeps none" {
    equal "$(remembered bin/tool secret)" '1 secret'
    equal "$(berth run bin/tool) $(berth run bin/tool a 'b c')" '1 1 a b c'
    equal "$(remembered ./ go secret) $(berth run ./ go fast go)" '1 fast secret 1 fast fast go'
    equal "$(remembered ./ tool tool) $(berth run ./ tool)" '1 tool 1'
    run -1 grep -r secret "$XDG_CACHE_HOME"
}

# bats test_tags=kernel
@test "it looks at every path that the first start did" {
    paths() {
        grep -v ^readlink | grep -o '"[^"]*/[^"]*"' | tr -d '"' | grep -v -e "^$XDG_CACHE_HOME" -e '^/proc/' -e '/\.$' |
            xargs realpath -ms | sort -u
    }
    printf '#!/usr/bin/env sqlite3\n' >script
    chmod +x script
    for target in tool go bin/tool ./script; do
        first=$(calls "$target" | paths)
        contains "$first" "$XDG_CONFIG_HOME/berth/berth.ini"
        eventually is_repeated "$target"
        equal "$(comm -23 <(echo "$first") <(calls "$target" | paths))" ''
    done
}

@test "a better candidate, a changed library and changed settings each count at once" {
    equal "$(remembered tool)" 1
    library first/libf.so 2
    equal "$(berth run tool) $(remembered tool)" '2 2'
    ini '[search]' 'path = lib' 'path = bin'
    equal "$(berth run tool) $(remembered tool)" '1 1'
    truncate -s 5000 lib/libf.so
    run -126 berth run tool
    contains "$output" truncated
}

@test "the environment, the options and the folder's trust count" {
    library other/libf.so 2
    equal "$(remembered tool)" 1
    equal "$(BERTH_PATH=other berth run tool) $(berth run -L other tool)" '2 2'
    chmod o+w .
    run -127 berth run tool
    contains "$output" world-writable
}

@test "a link that leads to the same file in another folder changes its origin" {
    rm berth.ini
    # shellcheck disable=SC2016 # for the linker
    tool one/tool -Wl,-rpath,'$ORIGIN'
    library one/libf.so 1
    library two/libf.so 2
    ln one/tool two/tool
    ln -s one/tool current
    equal "$(remembered ./current)" 1
    ln -sf two/tool current
    equal "$(berth run ./current)" 2
}

@test "what settings take from the environment is not written down" {
    # shellcheck disable=SC2016 # for berth
    printf '%s\n' 'with = tool ${TOKEN}' >>berth.ini
    export TOKEN=secret
    sleep 0.1
    equal "$(for _ in 1 2 3; do berth run with; done)" '1 secret1 secret1 secret'
    # shellcheck disable=SC2016
    printf '%s\n' '[environment]' 'COPY = ${TOKEN}' >>berth.ini
    sleep 0.1
    equal "$(for _ in 1 2 3; do berth run tool; done)" 111
    run -1 grep -r secret "$XDG_CACHE_HOME"
}

@test "a damaged entry is passed over" {
    equal "$(remembered tool)" 1
    sed -i 's/libf/libg/g' "$XDG_CACHE_HOME"/berth/starts/*
    equal "$(berth run tool)" 1
}
