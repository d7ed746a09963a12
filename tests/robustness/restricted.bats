#!/usr/bin/env bats
# Where the system withholds something, berth works or says what it lacks. Each restriction holds
# in a namespace or under a filter of the test's own.
# shellcheck disable=SC2016 # the inner shell expands them

load ../cli/common

setup_file() {
    cd -P "$BATS_FILE_TMPDIR" || return
    shared_object files/lib/libleaf.so faults/leaf.c -DVALUE=42
    shared_object files/tree.so faults/tree.c -Lfiles/lib -lleaf -lm
    cc -o files/tool "$FIXTURES/faults/tree.c" -Lfiles/lib -lleaf -lm
    cc -o files/no_memfd "$FIXTURES/restricted/no_memfd.c"
    shared_object files/noexec_memfd.so restricted/noexec_memfd.c
    shared_object files/modes.so restricted/modes.c
    printf '#include <berth_app.h>\nint main(void) { return 42; }\n' >files/text.c
}

setup() {
    enter_sandbox
    cp -r "$BATS_FILE_TMPDIR"/files/* .
    mkdir tmp noexec "$XDG_CACHE_HOME"
    export TMPDIR=$PWD/tmp
    unset XDG_RUNTIME_DIR
    UNSHARE=(unshare --mount)
    ((EUID == 0)) || UNSHARE+=(--map-root-user)
}

needs_mounts() {
    "${UNSHARE[@]}" mount -t tmpfs none tmp || skip "this user cannot have a mount namespace"
}

# after SHELL-TEXT COMMAND...: runs both in a new mount namespace.
after() {
    "${UNSHARE[@]}" bash -ec "$1"$'\nexec "$@"' bash "${@:2}"
}

NO_PROC='mount -t tmpfs -o ro none /proc'
NOEXEC_MEMFD='mount -t tmpfs -o noexec none noexec; export LD_PRELOAD=$PWD/noexec_memfd.so'

# fill FOLDER: the text that mounts a file system there with no room left.
fill() {
    echo "mount -t tmpfs -o size=4k none '$1'; head -c 4096 /dev/zero >'$1/filler'"
}

# The text that adds flags to the mounts of all folders for temporary files.
remount_temporary() {
    echo 'for folder in /tmp /dev/shm "$TMPDIR"; do' \
        "mount --bind \$folder \$folder; mount -o remount,bind,$1 \$folder; done"
}

# everything_runs PREFIX...: a library with a dependency, an executable both ways, and source.
everything_runs() {
    run -42 "$@" berth run -L lib ./tree.so
    run -42 "$@" berth run -L lib ./tool
    run -42 "$@" berth run -L lib --process ./tool
    run -42 "$@" berth run ./text.c
    equal "$(ls -A tmp)" ""
}

@test "without /proc everything runs and unloads" {
    needs_mounts
    everything_runs after "$NO_PROC"
    run -42 after "$NO_PROC" berth run -L lib --check-unload ./tree.so
}

@test "without memory files everything runs and unloads" {
    everything_runs ./no_memfd
    run -42 ./no_memfd berth run -L lib --check-unload ./tree.so
}

@test "with memory files that cannot hold code everything runs and unloads" {
    needs_mounts
    everything_runs after "$NOEXEC_MEMFD"
    run -42 after "$NOEXEC_MEMFD" berth run -L lib --check-unload ./tree.so
}

# The setting belongs to a PID namespace, and ends with it.
@test "under vm.memfd_noexec=2 everything runs" {
    [[ -w /proc/sys/vm/memfd_noexec ]] || skip "it needs root and Linux 6.3"
    needs_mounts
    UNSHARE+=(--pid --fork --mount-proc)
    everything_runs after '[[ $$ == 1 ]]; echo 2 >/proc/sys/vm/memfd_noexec'
}

@test "images pass over a TMPDIR that is missing, read-only, full or noexec" {
    needs_mounts
    local restriction
    for restriction in 'TMPDIR=$PWD/missing' 'mount -t tmpfs -o ro none tmp' "$(fill tmp)" \
        'mount -t tmpfs -o noexec none tmp'; do
        run -42 after "$restriction" ./no_memfd berth run -L lib ./tree.so
    done
}

@test "with nowhere to put images the error names all that is lacking" {
    needs_mounts
    run -125 after "$(remount_temporary ro); $NO_PROC" berth run -L lib ./tree.so
    contains "$output" "nowhere to put images" "/proc is not available" "TMPDIR"
    run -125 after "$(remount_temporary ro)" ./no_memfd berth run -L lib ./tree.so
    contains "$output" "nowhere to put images" "memory files are not available"
}

@test "with memory files a load writes nothing to any folder" {
    needs_mounts
    run -42 after "$(remount_temporary ro)" berth run -L lib --check-unload ./tree.so
}

@test "source runs with a cache that is read-only, full, a file or nowhere" {
    needs_mounts
    local restriction
    for restriction in 'mount -t tmpfs -o ro none "$XDG_CACHE_HOME"' "$(fill "$XDG_CACHE_HOME")" \
        'XDG_CACHE_HOME=$PWD/tool' 'unset XDG_CACHE_HOME HOME'; do
        run -42 after "$restriction" berth run ./text.c
        equal "$output" ""
    done
}

@test "a full cache keeps no part of an entry" {
    needs_mounts
    run -0 after "$(fill "$XDG_CACHE_HOME")"'; berth run ./text.c || echo "status $?"' \
        ls -A "$XDG_CACHE_HOME/berth"
    equal "$output" "status 42"
}

@test "a read-only cache still serves, with no need for TMPDIR" {
    needs_mounts
    run -42 berth run ./text.c
    run -42 after "$(remount_temporary ro)" berth run --trace ./text.c
    contains "$output" "compiled before"
}

@test "a compilation names the folder that is read-only or full" {
    needs_mounts
    run -126 after 'mount -t tmpfs -o ro none tmp' berth run ./text.c
    contains "$output" "$TMPDIR" "Read-only file system"
    run -126 after "$(fill tmp)" berth run ./text.c
    contains "$output" "$TMPDIR" "No space left on device"
}

@test "a module on a noexec file system is refused, as dlopen would refuse it" {
    needs_mounts
    run -126 after 'mount -t tmpfs -o noexec none noexec; cp modes.so noexec' berth run noexec/modes.so
    contains "$output" "mounted noexec"
}

@test "images and snapshots in memory are for their user alone, whatever the umask" {
    umask 0
    host_program host restricted/host.c
    mkdir app
    run -0 ./host ./modes.so
    equal "${lines[*]}" "plain 600 600"
}

@test "images on disk are for their user alone, whatever the umask" {
    umask 0
    run -42 ./no_memfd strace -o calls -e trace=mkdir,openat berth run -L lib ./tree.so
    run -0 sed -nE 's/^(mkdir|openat).*\/berth-[^"]*",( .*O_EXCL.*,)? (0[0-7]+)\).*/\1 \3/p' calls
    equal "${lines[*]}" "mkdir 0700 openat 0600 openat 0600"
}

@test "the cache and a compilation's folder are for their user alone, whatever the umask" {
    umask 0
    printf '#!/bin/sh\nstat -c %%a "$TMPDIR"/berth-* >mode\nexec cc "$@"\n' >compiler
    chmod +x compiler
    printf '[loader source]\ncompiler = ./compiler\n' >berth.ini
    run -42 berth run ./text.c
    equal "$(cat mode)" 700
    equal "$(stat -c %a "$XDG_CACHE_HOME"/berth{,/*} | xargs)" "700 600"
    chmod 777 "$XDG_CACHE_HOME/berth"
    run -42 berth run ./text.c
    equal "$(stat -c %a "$XDG_CACHE_HOME/berth")" 700
}

@test "a cache or an entry that belongs to another user is not used" {
    ((EUID == 0)) || skip "only root can give a file away"
    local path
    for path in 'berth/*' berth; do
        run -42 berth run ./text.c
        run -42 berth run --trace ./text.c
        contains "$output" "compiled before"
        # shellcheck disable=SC2086 # a pattern
        chown nobody "$XDG_CACHE_HOME"/$path
        run -42 berth run --trace ./text.c
        lacks "$output" "compiled before"
    done
}
