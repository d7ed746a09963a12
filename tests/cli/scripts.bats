#!/usr/bin/env bats
# #! scripts: the interpreter is the program.
# shellcheck disable=SC2016 # the scripts expand these

load common
load native

setup_file() {
    executable outcome outcome.c
}

setup() {
    enter_native_sandbox
}

# script FILE LINE...
script() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
    chmod +x "$1"
}

@test "a script gets its name and arguments, and gives its status" {
    script bin/greet '#!/bin/sh' 'printf "[%s]" "$0" "$@"; exit 3'
    every_way bin/greet one '' 'two words'
    contains "$(native_output)" '[bin/greet][one][][two words]' 'exit 3'
    PATH=$PWD/bin:$PATH every_way greet
}

@test "the rest of the line is one word" {
    script words $'#! \t/usr/bin/printf  <%s>  and \t'
    every_way ./words last
    contains "$(native_output)" '<./words>  and<last>  and'
}

@test "a first line without an end, and a relative interpreter" {
    ln -s /bin/cat shown
    printf '#!shown' >bare
    chmod +x bare
    every_way ./bare missing
    contains "$(native_output)" '#!shown' 'shown: missing'
}

@test "an interpreter may be a script" {
    script first '#!/usr/bin/printf [%s]'
    script second "#!$PWD/first a b"
    script third '#!./second'
    every_way ./third last
    contains "$(native_output)" "[$PWD/first][a b][./second][./third][last]"
}

@test "an interpreter that runs as a process" {
    script tool.py '#!/usr/bin/python3 -I' 'import sys' 'sys.exit(str(sys.argv))'
    runs_as process ./tool.py
    as_native '' ./tool.py one
    contains "$(native_output)" "['./tool.py', 'one']"
}

# bats test_tags=kernel
@test "env's interpreter sees what env would give it" {
    local line
    for line in 'lua5.4' '-S lua5.4 -W  -E' '-Slua5.4' '/usr/bin/lua5.4' '-S A=1 lua5.4' \
        '-S lua5.4 -e "x = 1"' 'lua5.4 -W' 'missing'; do
        script tool "#!/usr/bin/env $line" 'print(arg[-3], arg[-2], arg[-1], arg[0], ...)' 'error()'
        every_way ./tool one
    done
}

# bats test_tags=kernel
@test "env finds scripts too, and passes over what cannot run" {
    script bin/helper '#!/usr/bin/printf [%s]'
    mkdir -p folder/helper plain
    touch plain/helper
    script tool '#!/usr/bin/env helper'
    PATH=$PWD/folder:$PWD/plain:$PWD/bin:$PATH every_way ./tool one
    contains "$(native_output)" "[$PWD/bin/helper][./tool][one]"
}

@test "the interpreter gets the search path, through env too" {
    local line options
    shared_object lib/libextra.so executables/answer.c
    for line in /usr/bin/lua5.4 '/usr/bin/env lua5.4' '/usr/bin/env -S lua5.4 -W'; do
        script tool "#!$line" 'print(package.loadlib("libextra.so", "*"))'
        for options in --check-unload --process; do
            equal "$(berth run "$options" -L lib ./tool)" true
        done
        contains "$(berth run ./tool)" 'cannot open shared object file'
    done
}

@test "[commands] name scripts, by path and by name" {
    script app/scripts/build '#!/usr/bin/env bash' 'echo "${0##*/} $* $MODE"'
    printf '%s\n' '[search]' 'path = scripts' '[environment]' 'MODE = fast' '[commands]' \
        'path = scripts/build --all' 'name = build "two words"' >app/berth.ini
    equal "$(berth run ./app path more)" 'build --all more fast'
    cd app
    equal "$(berth run name)" 'build two words fast'
}

@test "a bad interpreter is named" {
    script missing '#!/no/such/shell'
    run -127 berth run ./missing
    contains "$output" 'cannot run the script' missing /no/such/shell
    echo text >notes
    script plain '#!./notes'
    run -126 berth run ./plain
    contains "$output" 'cannot run the script' notes
    shared_object library.so executables/answer.c
    script library '#!./library.so'
    run -126 berth run ./library
    script circle '#!./circle'
    run -126 berth run ./circle
    contains "$output" 'without end'
}

@test "a script that cannot run says why" {
    script windows $'#!/bin/sh\r' $'echo hello\r'
    run -126 berth run ./windows
    contains "$output" 'ends in CR'
    script empty '#!  '
    run -126 berth run ./empty
    contains "$output" 'names no interpreter'
    script locked '#!/bin/sh'
    chmod -x locked
    run -126 berth run ./locked
    contains "$output" 'without permission to execute'
}
