#!/usr/bin/env bats
# Debuggers and memory checkers on modules in contexts, and on berth itself.

load ../cli/common

marked_line() {
    grep -n 'the marked line' "$FIXTURES/lifetime/overflow.c" | cut -d: -f1
}

# sanitized KIND TEST...: builds libberth and those unit tests with a sanitizer, and runs them.
sanitized() {
    local folder=$BUILD/sanitize-$1 programs
    programs=("${@:2}")
    programs=("${programs[@]/#/$folder/tests/api/}")
    make -s -j2 -C "$ROOT" BUILD="$folder" CC=gcc CFLAGS="-O1 -g -fsanitize=$1" "${programs[@]}"
    cp -R "$BUILD/tests/fixtures" "$folder/tests"
    # These runtimes cannot cope with the widest randomization of addresses. The runner also notices
    # a program that exits with 0 before its last test.
    setarch -R "$ROOT/tests/run" "${programs[@]}"
}

# checked COMMAND...: under valgrind, with errors and lost memory as a failure.
checked() {
    valgrind -q --error-exitcode=99 --leak-check=full --errors-for-leak-kinds=definite \
        --show-leak-kinds=definite "$@"
}

@test "gdb stops in a module and shows its file and line" {
    shared_object overflow.so lifetime/overflow.c
    run -0 gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break read_past' -ex run \
        -ex backtrace -ex continue --args berth run --check-unload ./overflow.so
    contains "$output" 'Breakpoint 1, read_past' "overflow.c:$(marked_line)" 'the marked line' \
        'in main (argc=1' 'exited normally'
}

@test "gdb stops in each instance of a module" {
    example docs/embedding.md "/* solver.c" >solver.c
    example docs/embedding.md "/* host.c" >host.c
    shared_object solver.so solver.c
    host_program host host.c
    run -0 gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break solver.c:add' -ex run \
        -ex continue -ex continue -ex continue -ex continue ./host
    contains "$output" 'add (amount=5) at solver.c:' 'add (amount=7) at solver.c:' 'north is gone'
}

@test "an AddressSanitizer report names the module, its file and its line" {
    shared_object overflow.so lifetime/overflow.c -fsanitize=address
    runtime=$(cc -print-file-name=libasan.so)
    run -1 setarch -R env LD_PRELOAD="$runtime" berth run ./overflow.so
    contains "$output" heap-buffer-overflow 'in read_past' "overflow.c:$(marked_line)"
    run -1 setarch -R env LD_PRELOAD="$runtime" ASAN_OPTIONS=symbolize=0 berth run ./overflow.so
    contains "$output" "$PWD/overflow.so+0x"
}

@test "valgrind's report names a module's file and line" {
    shared_object overflow.so lifetime/overflow.c
    run -99 checked berth run ./overflow.so
    contains "$output" 'Invalid read' "read_past (overflow.c:$(marked_line))"
}

@test "valgrind finds nothing in the samples that are programs" {
    equal "$(checked berth run --check-unload "$BUILD/samples/hello.so")" 'Hello, world!'
    checked berth run --check-unload "$BUILD/samples/words" top "$ROOT/README.md"
    checked berth run --check-unload "$BUILD/samples/plot.so" <<<'x * x'
    example docs/command.md 'berth> ' | sed -n 's/^berth> //p' >session
    ln -s "$ROOT/samples" samples
    checked berth shell <session
    ini '[loader store]' "module = $BUILD/samples/store.so" 'root = packages'
    module packages/geo/1.0/libgeo.so.1 'int main(void) { return 0; }'
    checked berth run --check-unload libgeo.so.1
}

@test "valgrind finds nothing in the server" {
    valgrind -q --error-exitcode=99 berth run -D port=0 --check-unload "$BUILD/samples/server.so" >out 3>&- &
    server=$!
    eventually grep -q listening out || signal_job TERM "$server"
    reply=$(curl -s --noproxy '*' "$(grep -o 'http:.*' out)" || true)
    signal_job TERM "$server"
    wait "$server"
    contains "$reply" 'request 1'
}

@test "valgrind finds nothing in the samples that are hosts" {
    mkdir -p "$XDG_CONFIG_HOME/berth"
    printf '[loader source]\ncompiler = tcc\n' >"$XDG_CONFIG_HOME/berth/berth.ini"
    run -0 checked "$BUILD/samples/generate"
    contains "$output" 'after the unload: 0'
    head -c 10000 "$BUILD/bin/berth" >in.raw
    checked "$BUILD/samples/ladspa" /usr/lib/ladspa/filter.so lpf 500 <in.raw >out.raw
    equal "$(wc -c <out.raw)" 10000
}

@test "many threads are clean under ThreadSanitizer" {
    # ld.so replaces and frees its own lists under a lock that the sanitizer cannot see, nor does
    # it see ld.so read the name that is_image is given.
    printf 'race:%s\n' _dl_close_worker is_image >suppressions
    TSAN_OPTIONS="suppressions=$PWD/suppressions" sanitized thread concurrency_test handles_test
}

@test "many threads, and the tests of lifetime, are clean under AddressSanitizer" {
    sanitized address {concurrency,contexts,imports,handles,dlopen,model}_test
}
