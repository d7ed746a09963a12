#!/usr/bin/env bats
# What an executable sees of its process, and how it ends, is as in a native run.
# shellcheck disable=SC2016 # the programs expand these

load common
load native

setup_file() {
    executable outcome outcome.c
    executable probe probe.c -rdynamic -pthread
}

setup() {
    enter_native_sandbox
}

# bats test_tags=kernel
@test "a program sees its own name and file, by name, by path and through a link" {
    every_way probe identity
    contains "$(native_output)" "$BIN/probe" 'entry 1, headers 1'
    ln -s "$BIN/probe" nickname
    every_way ./nickname identity
    contains "$(native_output)" './nickname ./nickname nickname' "$BIN/probe"
}

# bats test_tags=kernel
@test "Debian's tools find themselves at /proc/self/exe" {
    every_way readlink -f /proc/self/exe
    every_way stat -L -c %s /proc/self/exe
    every_way cksum /proc/self/exe
}

@test "a program finds the files that lie beside it" {
    mkdir vendor
    cp "$BIN/probe" vendor/
    echo found >vendor/notes
    ln -s vendor/probe link
    every_way ./link beside notes
    contains "$(native_output)" found
}

@test "a program may write a title across its arguments and environment" {
    every_way probe title
    contains "$(native_output)" 'behind argv: 1'
}

@test "arguments arrive as they are" {
    every_way printf '[%s]' '' ' a  b ' '$HOME' --trace $'\xff\n' "$(seq 20000)"
}

# bats test_tags=kernel
@test "the environment is the caller's" {
    export GLIBC_TUNABLES=glibc.malloc.check=0 LD_AUDIT='' LD_LIBRARY_PATH=/nowhere
    every_way env -u _
    every_way sh -c 'env -u _ | sort'
}

@test "[environment] reaches the program either way" {
    printf '[environment]\nCOLOUR = green\n' >berth.ini
    equal "$(berth run printenv COLOUR) $(berth run --process printenv COLOUR)" 'green green'
}

# bats test_tags=kernel
@test "descriptors, blocked and ignored signals are inherited, and none are added" {
    local caller=(env --block-signal=USR1 --ignore-signal='INT,PIPE,CHLD') options
    record native "${caller[@]}" probe inherited 7</dev/null
    contains "$(native_output)" 'blocked 10' 'ignored 2' 'ignored 17' 'descriptor 7'
    for options in --lib=. --check-unload --process; do
        record berth "${caller[@]}" berth run "$options" probe inherited 7</dev/null
        same_records "$options"
        record berth "${caller[@]}" berth run "$options" env probe inherited 7</dev/null
        same_records "$options" through exec
    done
}

@test "a shell may use any descriptor, the host's numbers too" {
    local claim='for n in 3 40 41 42 43 44 200; do eval "exec $n>file"; echo $n >&$n; cat file; done'
    every_way bash -c "($claim); $claim; echo >&45"
    contains "$(native_output)" $'44\n200\n3\n' '45: Bad file descriptor'
    every_way bash -c 'echo >&40; echo >&200; (echo >&41); exec 7<&-; cat <&7' 7</dev/null
}

@test "a plain run leaves none of berth's descriptors open" {
    as_native '' ls /proc/self/fd
}

@test "closed standard streams stay closed" {
    local options
    record native sh -c 'exec "$@" <&- 2>&-' sh probe inherited
    contains "$(native_output)" 'next descriptor 0'
    for options in --lib=. --check-unload --process; do
        record berth sh -c 'exec "$@" <&- 2>&-' sh berth run "$options" probe inherited
        same_records "$options"
        run -1 sh -c 'exec "$@" >&-' sh berth run "$options" echo lost
        equal "$output" 'echo: write error: Bad file descriptor'
    done
}

@test "exit handlers, destructors and buffers fare as each kind of end has it" {
    local how options expected
    for how in return exit _exit thread pthread_exit; do
        every_way probe end "$how"
        rm left-open
        record native probe end "$how"
        expected=$(cat left-open)
        for options in --lib=. --check-unload; do
            rm left-open
            record berth berth run "$options" probe end "$how"
            same_records "$options" "$how"
            equal "$(cat left-open)" "$expected"
        done
    done
}

@test "a program dies of the signal that it would have died of" {
    local how
    ulimit -s 8192
    for how in abort overflow 1 2 9 11 13 15; do
        every_way probe end "$how"
        contains "$(native_output)" 'signal '
    done
}

@test "a closed pipe kills the writer" {
    run -0 bash -c 'env --default-signal=PIPE berth run yes | head -n1; echo "${PIPESTATUS[0]}"'
    equal "$output" $'y\n141'
}

# bats test_tags=kernel
@test "a program forks, spawns and execs, itself too" {
    every_way probe children
    contains "$(native_output)" 'child 256' exec 'system 768' 'No such file' 'exit 5'
}

# bats test_tags=kernel
@test "exec closes what is close-on-exec, and keeps the status from the program's handler" {
    every_way probe successor sh -c 'cat; exit 8'
    contains "$(native_output)" closed 'exit 8'
}

# bats test_tags=kernel
@test "exec keeps the process in a plain run, and is a child's work under --check-unload" {
    run -0 bash -c 'echo $$; exec berth run env sh -c "echo \$\$"'
    equal "${lines[1]}" "${lines[0]}"
    run -143 bash -c 'echo $$; exec berth run --check-unload env sh -c "echo \$PPID; kill \$\$"'
    equal "${lines[1]}" "${lines[0]}"
}

@test "libc and the program agree on libc's variables" {
    every_way probe variables -a -bvalue -x
    contains "$(native_output)" 'b 3 value' '1 TZ=ABC-3DEF DEF -10800 1' 'single-threaded 0'
}

@test "a plugin uses the executable's exports and sees its environment" {
    shared_object plugin.so executables/plugin.c
    every_way probe plugins ./plugin.so ./plugin.so
    contains "$(native_output)" $'SET_BY_PROBE=yes\n42\n44\nown export 1'
}

# bats test_tags=kernel
@test "dlerror has glibc's words" {
    shared_object gone/libgone.so executables/answer.c
    shared_object needy.so executables/answer.c -Wl,--no-as-needed -Lgone -lgone
    shared_object undefined.so executables/answer.c -DUNDEFINED
    seq 100 >text.so
    every_way probe plugins libmissing.so ./missing.so ./text.so ./gone ./needy.so ./undefined.so
    contains "$(native_output)" 'invalid ELF header' 'libgone.so: cannot open' 'symbol: nowhere'
}

@test "dlopen searches the search path and the app folder either way" {
    local options
    shared_object lib/libone.so executables/answer.c -DANSWER=1
    shared_object libtwo.so executables/answer.c -DANSWER=2
    mkdir lib/libtwo.so
    for options in --check-unload --process; do
        run -0 berth run "$options" -L lib probe plugins libone.so libtwo.so
        equal "${lines[*]:0:2}" '1 2'
        run -0 berth run "$options" probe plugins libone.so libtwo.so
        contains "${lines[0]}" 'libone.so: cannot open'
        equal "${lines[1]}" 2
    done
}

@test "\$ORIGIN is the folder of the real file" {
    shared_object vendor/lib/libanswer.so executables/answer.c
    cc -D_GNU_SOURCE -o vendor/tool "$FIXTURES/executables/asker.c" -Lvendor/lib -lanswer \
        -Wl,-rpath,'$ORIGIN/lib'
    ln -s vendor/tool link
    every_way ./link
    contains "$(native_output)" 'answer 42 after 101'
}

@test "sqlite3 uses another build of its library from [search] path, and children use the system's" {
    local library version options
    library=$(ldd /usr/bin/sqlite3 | awk '/libsqlite3/ { print $3 }')
    version=$(sqlite3 :memory: 'select sqlite_version()')
    mkdir lib
    echo 'select sqlite_version();' >query
    perl -0777 -pe "s/\\Q$version\\E\\0/${version//[0-9]/9}\\0/g" "$library" >lib/libsqlite3.so.0
    printf '[search]\npath = lib\n' >berth.ini
    for options in --trace --check-unload --process; do
        run -0 --separate-stderr berth run "$options" sqlite3 :memory: '.read query' \
            '.system sqlite3 <query >child'
        equal "$output" "${version//[0-9]/9}"
        equal "$(cat child)" "$version"
    done
}
