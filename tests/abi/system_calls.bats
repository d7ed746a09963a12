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

# Each as "NAME NUMBER". Some are defined by way of another name.
system_calls() {
    cc -dM -E -include sys/syscall.h - </dev/null |
        sed -n 's/^#define __NR_\([a-z0-9_]*\) .*/\1 __NR_\1/p' | cc -E -P -imacros sys/syscall.h - |
        grep -v '^\(syscalls\|arch_specific_syscall\|$\)' | sort
}

# The rows that older headers have no names for. They have the same numbers on every processor.
newer_calls() {
    seq 439 469 | sed 's/.*/number_& &/'
}

@test "each system call in the kernel's headers has a row" {
    run -0 --separate-stderr inspect rows < <(system_calls && newer_calls && echo 'invented 511')
    equal "$output" 'invented 511'
    ((stderr > 300))
}

# Where several arguments are wrong, any of EPERM, ENOMEM, EFAULT and EINVAL may come first.
as_one_error() {
    sed -E 's/ (1|12|14|22)$/ refused/'
}

# Without rights and with bad arguments, all but a few do nothing.
# bats test_tags=kernel
@test "each row answers bad arguments as the kernel does, or with its refusal" {
    local act='exit|exit_group|rt_sigreturn|pause|fork|vfork|sync|msgget'
    cc -D_GNU_SOURCE "$FIXTURES/like_glibc/every_call.c" -o every_call
    { system_calls && newer_calls && printf '%s\n' 'uretprobe 335' 'uprobe 336'; } | grep -Ev "^($act) " >calls
    inspect refusals <calls >refused 2>/dev/null
    awk 'NR == FNR { refused[$1]; next } !($1 in refused)' refused calls | as_plain_user ./every_call |
        sort - refused | as_one_error >expected
    as_plain_user ./berth run --contain ./every_call <calls | sort | as_one_error | diff expected -
    (($(wc -l <expected) > 290))
}

# bats test_tags=kernel
@test "the calls that act whatever their arguments are do as in a process" {
    cc -D_GNU_SOURCE "$FIXTURES/like_glibc/acting_calls.c" -o acting_calls
    ./acting_calls >expected
    contains "$(cat expected)" 'exit_group: 3' 'vfork: 4' 'rt_sigreturn: 1 1' 'exit: joined' 'msgget: 0'
    berth run --contain ./acting_calls | diff expected -
}

# bats test_tags=kernel
@test "the rarer hooked names do what glibc's do, in both kinds of context" {
    cc -D_GNU_SOURCE "$FIXTURES/like_glibc/hooked.c" -o hooked -Wl,--no-as-needed -lstdc++ -lgcc_s
    ./hooked >expected
    berth run --context ./hooked | diff expected -
    berth run --contain ./hooked | diff expected -
    shared_object hooked.so like_glibc/hooked.c -Wl,--no-as-needed -lstdc++ -lgcc_s
    ./hooked library >expected
    berth run ./hooked.so library | diff expected -
    berth run --contain ./hooked.so library | diff expected -
}

# bats test_tags=kernel
@test "the rarer forms of followed calls do as in a process" {
    cc -D_GNU_SOURCE "$FIXTURES/like_glibc/rare_calls.c" -o rare_calls
    (exec 3>&- 4>&- && ./rare_calls >expected)
    (exec 3>&- 4>&- && berth run --contain ./rare_calls | diff expected -)
}

@test "a libstdc++ that is shared allocates and starts threads for a contained context" {
    shared_object module.so like_glibc/shared_cxx.cpp
    ini '[search]' 'share = libstdc++.so.*'
    run -0 berth run --contain ./module.so
    equal "$output" $'joined\ndetached 3\nnull 1\nhandled 2'
    echo '#include <new>
        extern "C" int set() { return !!std::set_new_handler([] { throw 1; }); }
        extern "C" int ask() { try { return !!operator new(1UL << 46); } catch (std::bad_alloc &) { return 7; } }' \
        >handler.cpp
    shared_object handler.so handler.cpp
    run -0 berth shell --contain <<<$'load a ./handler.so\nload b ./handler.so\ncall a set\nunload a\ncall b ask'
    equal "${lines[-1]}" 7
}

# libc itself calls these, when it starts, writes, cancels a thread or looks up a host.
@test "each hooked name is in some test" {
    local of_libc='__libc_start_main|_IO_file_write|__libc_unwind_link_get|__resolv_context_.*'
    grep -rohE '\b[A-Z_]+\("\w+"' "$ROOT"/bootstrap/{hooks,signals,contain} | grep -v ^WATCHED |
        cut -d'"' -f2 | grep -Evx "$of_libc" | sort -u >hooked
    {
        grep -rohIE '\w+' "$ROOT"/tests/{api,cli,fixtures,robustness}
        nm -DuP "$BUILD"/tests/fixtures/*/*.so | sed 's/[@ ].*//'
    } | sort -u >named
    (($(wc -l <hooked) > 200))
    equal "$(comm -23 hooked named)" ''
}

@test "a contained context has at most 180 hooked names" {
    run -0 --separate-stderr inspect hooks < <(strings "$BUILD/lib/libberth.so" |
        cat - <(nm -DP "$(cc -print-file-name=libc.so.6)" | sed 's/[@ ].*//') | sort -u)
    contains "$output" pthread_create _Znwm
    lacks "$output" gmtime
    ((${#lines[@]} <= 180))
}
