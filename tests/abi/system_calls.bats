#!/usr/bin/env bats
# What containment rests on: the decoder, the table of system calls, and a short list of hooks.
# shellcheck disable=SC2154 # bats sets stderr

load ../cli/common

inspect() {
    "$BUILD/tests/inspect" "$@"
}

disassemble() {
    objdump -d -j .text --insn-width=16 "$(cc -print-file-name="$1")"
}

@test "the decoder agrees with objdump on the system's libraries" {
    local library
    for library in libc.so.6 libm.so.6 libmvec.so.1 libstdc++.so.6 libsqlite3.so.0 libgfortran.so.5; do
        run -0 --separate-stderr inspect instructions < <(disassemble "$library")
        equal "$output" ''
        ((stderr > 10000))
    done
    run -0 --separate-stderr inspect instructions <<<$'  10:\t48 89 e5 90 \tmov 99 <nowhere>'
    contains "$output" mov
}

@test "each system call in the kernel's headers has a row" {
    run -0 --separate-stderr inspect rows < <(cc -dM -E -include sys/syscall.h - </dev/null |
        sed -n 's/^#define __NR_//p' && echo 'invented 511')
    equal "$output" 'invented 511'
    ((stderr > 300))
}

@test "a contained context has at most 180 hooked names" {
    run -0 --separate-stderr inspect hooks < <(strings "$BUILD/lib/libberth.so" |
        cat - <(nm -DP "$(cc -print-file-name=libc.so.6)" | sed 's/[@ ].*//') | sort -u)
    contains "$output" pthread_create _Znwm
    lacks "$output" gmtime
    ((${#lines[@]} <= 180))
}
