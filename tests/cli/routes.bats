#!/usr/bin/env bats
# Which executables run as a process of their own, and what they get there.

load common
load native

setup_file() {
    executable outcome outcome.c
}

setup() {
    enter_native_sandbox
    library
    printf '[search]\npath = lib\n' >berth.ini
}

library() {
    shared_object lib/libanswer.so executables/answer.c "$@"
}

tool() {
    cc -D_GNU_SOURCE -o tool "$FIXTURES/executables/asker.c" -Llib -lanswer "$@"
}

# ./tool works as a process, everything says why, and its successor inherits nothing of berth's.
is_a_process_since() {
    run -125 berth explain --context ./tool
    contains "$output" "runs as a process, since $1"
    run -0 berth explain --json ./tool
    equal "$(jq -r '.. | .route? // empty' <<<"$output")" process
    printf '[search]\npath = lib\n[context]\nsnapshot = auto\n' >context.ini
    run -0 berth run --trace -c context.ini ./tool
    contains "$output" "./tool runs as a process, since $1" 'answer 42 after 101'
    run -0 berth run ./tool env -u _
    equal "$output" "answer 42 after 101"$'\n'"$(env -u _)"
    run -125 berth run --check-unload ./tool
    contains "$output" '--check-unload needs a context' "since $1"
    lacks "$output" 'answer 42'
}

@test "an ordinary executable runs in a context, with its library from the search path" {
    tool
    run -127 ./tool
    run -0 berth run --trace --check-unload ./tool
    contains "$output" 'runs in a context, since it is a position-independent' 'answer 42 after 101'
}

@test "not PIE" {
    tool -no-pie -fno-pie
    is_a_process_since 'it is not position-independent'
}

@test "static, and static PIE" {
    local kind
    for kind in -static -static-pie; do
        cc -D_GNU_SOURCE "$kind" -o tool "$FIXTURES"/executables/{asker,answer}.c
        is_a_process_since 'it is statically linked'
    done
}

@test "thread-local storage of its own" {
    tool -DOWN_TLS
    is_a_process_since 'it has thread-local storage of its own'
}

@test "an allocator of its own" {
    tool -DOWN_ALLOCATOR
    is_a_process_since 'it has an allocator of its own'
}

@test "a library with an allocator" {
    tool -Wl,--no-as-needed -l:libjemalloc.so.2
    is_a_process_since 'libjemalloc.so.2 has an allocator of its own'
}

@test "an unknown COPY relocation" {
    tool -DUNKNOWN_COPY
    readelf -rW tool >relocations
    grep -q 'COPY.*argp_err_exit_status' relocations || skip 'this compiler makes no copies'
    is_a_process_since 'it has an unknown COPY relocation, of argp_err_exit_status'
}

@test "a library that needs too much static TLS" {
    library -DSTATIC_TLS=200000
    tool
    is_a_process_since 'with libanswer.so it needs 200000 bytes of static TLS'
}

@test "a library that needs a little static TLS stays in the context" {
    library -DSTATIC_TLS=64
    tool
    run -0 berth run --check-unload ./tool
}

@test "another interpreter" {
    cp "$LINKER" .
    tool -Wl,--dynamic-linker="$PWD/${LINKER##*/}"
    is_a_process_since "it has another interpreter than the system's"
}

# bats test_tags=kernel
@test "an interpreter that is not known to be glibc's gets no variables" {
    cp "$LINKER" ld-other.so.1
    tool -Wl,--dynamic-linker="$PWD/ld-other.so.1" -Wl,-rpath,"$PWD/lib"
    as_native '' ./tool env -u _
    rm ld-other.so.1
    run -127 berth run ./tool
    contains "$output" 'ld-other.so.1 is missing'
}

@test "an executable stack" {
    tool -z execstack
    is_a_process_since 'it needs an executable stack'
}

@test "a program that lists the process's modules" {
    tool -DLISTS_MODULES
    is_a_process_since 'it uses dl_iterate_phdr'
}

@test "a function that is undefined and never called" {
    library -DUNDEFINED
    tool -Wl,--allow-shlib-undefined
    is_a_process_since 'it does not link in a context'
}

@test "a library's library that defines a function of libc's" {
    shared_object lib/librival.so executables/answer.c -DRIVAL
    library -Wl,--no-as-needed -Llib -lrival
    tool -Wl,-rpath-link,lib
        LD_LIBRARY_PATH=lib every_way ./tool
}

@test "LD_PRELOAD overrides a program's library" {
    printf '[context]\nsnapshot = auto\n' >>berth.ini
    tool
    shared_object other.so executables/answer.c -DANSWER=7
    LD_PRELOAD=$PWD/other.so run -0 berth run --trace ./tool
    contains "$output" 'since LD_PRELOAD' 'answer 7'
}

@test "LD_PRELOAD overrides a function that a context would hook" {
    printf '[context]\nsnapshot = auto\n' >>berth.ini
    shared_object other.so executables/answer.c -Danswer=getopt_long -DANSWER=-1
    equal "$(LD_PRELOAD=$PWD/other.so berth run basename --help)" --help
    contains "$(LD_PRELOAD=$PWD/other.so berth explain basename)" 'LD_PRELOAD overrides getopt_long'
    export LD_PRELOAD=$PWD/lib/libanswer.so
    equal "$(berth run --context basename a/b)" b
    run -125 berth run --check-unload basename a/b
    contains "$output" 'a preloaded library would not see its calls'
}

# bats test_tags=kernel
@test "a loader's bytes serve either way, and their descriptors reach no child" {
    local options
    tool
    shared_object blobs.so executables/blobs.c
    mv tool tool.blob
    mv lib/libanswer.so libanswer.so.blob
    printf '[loader blobs]\nmodule = ./blobs.so\n' >berth.ini
    for options in --lib=lib --check-unload --process; do
        equal "$(berth run "$options" tool ls /proc/self/fd)" \
            "answer 42 after 101"$'\n'"$(ls /proc/self/fd)"
    done
}

@test "a sanitizer" {
    tool -fsanitize=address
    runs_as process ./tool
    ASAN_OPTIONS=detect_leaks=0 run -0 berth run ./tool
    equal "$output" 'answer 42 after 101'
}

@test "a set-uid or set-gid program gets none of the search paths" {
    local bit
    shared_object own/libanswer.so executables/answer.c -DANSWER=7
    tool -Wl,-rpath,"$PWD/own"
    equal "$(berth run ./tool)" 'answer 42 after 101'
    for bit in u+s u-s,g+s; do
        chmod "$bit" tool
        run -0 berth run --trace ./tool
        contains "$output" 'as a process, since it is set-uid or set-gid' 'answer 7'
        as_native --process ./tool env -u _
        run -125 berth run --check-unload ./tool
    done
}

@test "--process forces a process" {
    tool
    run -0 berth run --process --trace ./tool
    contains "$output" 'as a process, since that was asked for' 'answer 42 after 101'
    run -0 berth explain --process ./tool
    contains "$output" 'as a process, since that was asked for'
}

@test "a process gets libraries that need each other, shared ones too" {
    shared_object deep/libdeep.so executables/answer.c
    library -Wl,--no-as-needed -Ldeep -ldeep
    tool -Wl,-rpath-link,deep
    printf 'path = deep\nshare = libanswer.so\n' >>berth.ini
    equal "$(berth run --process ./tool)" 'answer 42 after 101'
}

@test "a folder's name stays text" {
    local folder='odd: 12:; é'
    tool
    mv lib "$folder"
    equal "$(berth run --process -L "$folder" ./tool)" 'answer 42 after 101'
}

@test "glibc's own libraries never come from the search path" {
    tool -Wl,--no-as-needed -lm
    cp lib/libanswer.so lib/libc.so.6
    cp lib/libanswer.so lib/libm.so.6
    equal "$(berth run ./tool) $(berth run --process ./tool)" 'answer 42 after 101 answer 42 after 101'
}

@test "children and successors do not get the search path" {
    local options
    tool
    for options in --lib=lib --check-unload --process; do
        run -127 berth run "$options" ./tool ./tool
        contains "$output" 'answer 42' 'libanswer.so: cannot open shared object file'
    done
}

@test "with nothing to pass on, a process starts exactly as it always does" {
    rm -r berth.ini lib
    as_native --process env -u _
    run -1 berth run --process grep -c audit /proc/self/maps /proc/self/environ
    equal "$output" $'/proc/self/maps:0\n/proc/self/environ:0'
}

@test "a missing library is berth's error either way" {
    tool -no-pie -fno-pie
    rm berth.ini
    run -127 berth run ./tool
    contains "$output" 'cannot load libanswer.so, needed by'
}

@test "what cannot work is refused" {
    tool -no-pie -fno-pie
    run -125 berth run --process --check-unload ./tool
    contains "$output" 'cannot go with --process'
    run -125 berth run --process --contain ./tool
    run -125 berth run --entry answer ./tool
    contains "$output" 'it is not a shared object'
    run -125 berth run --process --entry answer lib/libanswer.so
    contains "$output" 'it is not an executable'
    chmod -x tool
    run -126 berth run ./tool
    contains "$output" 'without permission to execute'
}
