#!/usr/bin/env bats
# berth run --watch

load common

# watch ARG...: the program's output goes to ./out and berth's to ./log.
watch() {
    env --default-signal berth run --watch "$@" >../out 2>../log 3>&- &
    watcher=$!
}

teardown() {
    cat ../out ../log 2>/dev/null || true
    # A client is left only by a test that has failed already.
    [[ -z ${client:-} ]] || kill_running "$client" || true
    [[ -z ${watcher:-} ]] || kill_running "$watcher"
}

last_line_is() {
    [[ $(tail -n1 ../out) == "$1" ]]
}

logged() {
    (($(grep -c -- "$1" ../log || true) >= ${2:-1}))
}

# Prints "start" and "stop" around its wait for the shutdown, each with what dep() gives.
SERVICE='#include <berth_app.h>
#include <poll.h>
#include <stdio.h>
int dep(void);
int main(void) {
    const berth_shutdown_service *s = berth_service("shutdown/1");
    dprintf(1, "start %d\n", dep());
    while (!s->requested(s)) poll(&(struct pollfd){s->descriptor(s), POLLIN}, 1, -1);
    dprintf(1, "stop %d\n", dep());
    return 6;
}'

dep() {
    module "${2:-lib/libdep.so}" "int dep(void) { return $1; }"
}

start_service() {
    dep 1
    module app.so "$SERVICE" -Llib -ldep
    ini '[context]' 'unload_timeout = 1m' '[search]' 'path = early' 'path = lib'
    watch app
    eventually last_line_is 'start 1'
}

@test "it reloads after a rename, an overwrite, a relink, a new folder and a better candidate" {
    start_service
    dep 2 new.so
    mv new.so lib/libdep.so
    eventually last_line_is 'start 2'
    dep 3 new.so
    cat new.so >lib/libdep.so
    eventually last_line_is 'start 3'
    dep 4
    eventually last_line_is 'start 4'
    rm -r lib
    eventually logged 'cannot load libdep.so'
    dep 5
    eventually last_line_is 'start 5'
    dep 6 early/libdep.so
    eventually last_line_is 'start 6'
    # Each start is followed by its own stop: old and new never run together.
    awk 'NR % 2 ? $1 != "start" : $0 != "stop " version { exit 1 } { version = $2 }' ../out
    lacks "$(<../log)" restarting
}

@test "a half-written file or a broken ini is reported, and leaves the running version alone" {
    start_service
    dep 2 new.so
    head -c 3000 new.so >lib/libdep.so
    eventually logged truncated
    cp berth.ini good.ini
    echo 'pth = x' >>berth.ini
    eventually logged "unknown key 'pth'"
    eventually logged 'the old version keeps running' 2
    equal "$(<../out)" 'start 1'
    cp new.so lib/libdep.so
    mv good.ini berth.ini
    eventually last_line_is 'start 2'
}

@test "it follows sources, headers and the ini, past a compile error" {
    echo '#define VALUE 1' >value.h
    printf '%s\n' "$SERVICE" '#include "value.h"' 'int dep(void) { return VALUE + MORE; }' >app.c
    ini '[context]' 'unload_timeout = 1m' '[loader source]' 'flags = -DMORE=0'
    watch app.c
    eventually last_line_is 'start 1'
    echo '#define VALUE 2' >value.h
    eventually last_line_is 'start 2'
    printf '#include "other.h"\n' >value.h
    eventually logged 'other.h'
    echo 'nonsense' >other.h
    eventually logged nonsense
    last_line_is 'start 2'
    echo '#define VALUE 3' >other.h
    eventually last_line_is 'start 3'
    sed -i 's/MORE=0/MORE=10/' berth.ini
    eventually last_line_is 'start 13'
    sed -i 's/+ MORE/* MORE/' app.c
    eventually last_line_is 'start 30'
}

@test "a program that cannot load yet, or has returned, waits for the next change" {
    watch ./app.so
    eventually logged 'waiting for a change'
    module app.so 'int main(void) { puts("one"); return chdir("/") + 3; }'
    eventually logged 'ended with status 3'
    last_line_is one
    module app.so 'int main(void) { puts("two"); return 0; }'
    eventually last_line_is two
}

@test "[environment] is applied once, however many reloads there have been" {
    module app.so "$SERVICE"' int dep(void) { return atoi(getenv("DIGITS")); }'
    for digit in 2 3 4; do
        ini '[context]' 'unload_timeout = 1m' '[environment]' "DIGITS = \${DIGITS}$digit"
        [[ ${watcher:-} ]] || DIGITS=1 watch app
        eventually last_line_is "start 1$digit"
    done
}

# server VERSION [FLAG...]: it starts a child that ignores SIGTERM, and itself ends on that signal.
server() {
    cc -xc - -o next -DVERSION="\"$1\"" "${@:2}" <<'END'
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static void stop(int number) { dprintf(1, "stop " VERSION "\n"); _exit(0); }
int main(void) {
    signal(SIGTERM, SIG_IGN);
    pid_t child = fork();
    if (child)
        signal(SIGTERM, stop), dprintf(open("child", 01101, 0600), "%d", child), dprintf(1, "start " VERSION "\n");
    for (;;) pause();
}
END
    mv next server
}

end_watcher() {
    signal_job TERM "$watcher"
    wait "$watcher" || equal $? 143
    watcher=
}

@test "an ordinary server and its children are stopped before the next starts, either way" {
    local kind child
    ini '[context]' 'unload_timeout = 200ms'
    for kind in -pie -no-pie; do
        server one "$kind" -include fcntl.h
        watch ./server
        eventually last_line_is 'start one'
        child=$(<child)
        server two "$kind" -include fcntl.h
        eventually last_line_is 'start two'
        [[ ! -e /proc/$child ]]
        child=$(<child)
        end_watcher
        equal "$(paste -sd, ../out)" 'start one,stop one,start two,stop two'
        contains "$(<../log)" 'killing it'
        [[ ! -e /proc/$child ]]
    done
}

# A signal meets the exec of a contained program, which needs a true vfork.
# bats test_tags=kernel
@test "under the /proc of another PID namespace it stops its own program and no other" {
    local isolated=(timeout -s KILL 30 unshare --map-root-user --pid --fork --kill-child)
    "${isolated[@]}" true || skip "this user cannot have a PID namespace"
    # shellcheck disable=SC2016 # for the shell in the namespace
    run -0 "${isolated[@]}" bash -c '
        berth run --watch /bin/sh -c ": >started; exec sleep 60" & watcher=$!
        sleep 60 & bystander=$!
        until [[ -e started ]]; do sleep 0.02; done
        kill -TERM $watcher; wait $watcher; echo "watcher $?"
        kill -USR1 $bystander; wait $bystander; echo "bystander $?"' 3>&-
    contains "$output" 'watcher 143'
    contains "$output" 'bystander 138'
}

# bats test_tags=kernel
@test "a worker whose supervisor dies just after the fork runs nothing" {
    # strace holds the worker up ahead of its request for a signal at the supervisor's death.
    strace -f -o /dev/null -e trace=prctl -e inject=prctl:delay_enter=2s \
        berth run --watch /bin/sh -c ': >started' 3>&- &
    tracer=$!
    supervisor_has_forked() {
        supervisor=$(pgrep -P "$tracer") && pgrep -P "$supervisor" >/dev/null
    }
    eventually supervisor_has_forked
    pkill -KILL -P "$tracer"
    wait "$tracer" || equal $? 137
    [[ ! -e started ]]
}

@test "a crash is reported, and the next version runs" {
    module app.so 'int main(void) { return ((int (*)(void))dlsym(dlopen("plugin.so", RTLD_NOW), "dep"))(); }'
    dep '*(volatile int *)8' plugin.so
    watch app
    eventually logged 'has crashed with SIGSEGV'
    dep 5 next.so
    mv next.so plugin.so
    eventually logged 'ended with status 5'
}

@test "a half-written library that the program has opened itself leaves it running" {
    dep 1 plugin.so
    module app.so "$SERVICE"' int dep(void) { return ((int (*)(void))dlsym(dlopen("plugin.so", RTLD_NOW), "dep"))(); }'
    ini '[context]' 'unload_timeout = 1m'
    watch app
    eventually last_line_is 'start 1'
    truncate -s 3000 plugin.so
    eventually logged 'the old version keeps running'
    equal "$(<../out)" 'start 1'
    dep 2 plugin.so
    eventually last_line_is 'start 2'
}

@test "a changed shared library restarts the process" {
    start_service
    echo 'share = libdep.so' >>berth.ini
    eventually grep -q 'stop 1' ../out
    eventually last_line_is 'start 1'
    dep 2
    eventually last_line_is 'start 2'
    contains "$(<../log)" 'lib/libdep.so is loaded once for each process'
}

@test "it notices a library that the compiler has missed" {
    cat >app.c <<<'int dep(void), printf(const char *, ...); int main(void) { printf("%d\n", dep()); }'
    ini '[search]' 'path = lib' '[loader source]' 'libraries = -ldep'
    watch app.c
    eventually logged 'waiting for a change'
    dep 4
    eventually last_line_is 4
}

@test "it follows a link that is pointed elsewhere" {
    for version in 1 2; do
        module $version/app.so "int main(void) { return puts(\"$version\") < 0; }"
    done
    ln -s 1 current
    watch current/app.so
    eventually last_line_is 1
    ln -sfn 2 current
    eventually last_line_is 2
}

@test "an old version that does not stop is named, and the process restarts cleanly" {
    local lowest='berth_service("state/1"); dprintf(1, "%s %d %d %d\n", VERSION, getppid(), dup(1), !getenv("LEFT"));'
    module app.so "int main(void) { $lowest setenv(\"LEFT\", \"1\", 1); chdir(\"/\"); for (;;) pause(); }" -DVERSION='"one"'
    ini '[context]' 'unload_timeout = 100ms'
    watch app
    eventually grep -q one ../out
    module app.so "int main(void) { $lowest }" -DVERSION='"two"'
    eventually last_line_is "$(sed -n '1s/one/two/p' ../out)"
    contains "$(<../log)" 'a run, load or callback in progress' 'restarting the process'
}

@test "an old version that does not unload has its holder named" {
    module app.so '#include <pthread.h>
        static void *ticker(void *x) { for (;;) pause(); return x; }
        int main(void) { pthread_t t; return pthread_create(&t, 0, ticker, 0); }'
    ini '[context]' 'unload_timeout = 100ms'
    watch app
    eventually logged 'ended with status 0'
    module app.so 'int main(void) { return puts("two") < 0; }'
    eventually last_line_is two
    contains "$(<../log)" 'started at ticker in app.so' 'restarting the process'
}

@test "SIGINT stops the program and ends the command with its status" {
    start_service
    signal_job INT "$watcher"
    wait "$watcher" || code=$?
    watcher=
    equal "$code" 6
    last_line_is 'stop 1'
}

@test "the sample server is reloaded 50 times under requests, and loses none" {
    for version in 0 1; do
        sed "s/GREETING \"Hello\"/GREETING \"v$version\"/" "$ROOT/samples/server/server.c" >server.c
        shared_object v$version server.c
    done
    cp v0 server.so
    ini '[context]' 'unload_timeout = 1m'
    watch -D port=0 server
    eventually grep -q listening ../out
    port=$(grep -oP ':\K[0-9]+' ../out)
    perl -MIO::Socket::INET -e '$| = 1; until (-e "../enough") {
        my $server = IO::Socket::INET->new("127.0.0.1:$ARGV[0]") or die "refused: $!";
        print $server "GET / HTTP/1.0\r\n\r\n";
        print((<$server>)[-1] // "lost\n"); select undef, undef, undef, 0.002 }' "$port" >../replies 3>&- &
    client=$!
    answers_with() {
        [[ $(tail -n1 ../replies) == "$1, "* ]]
    }
    for reload in {1..50}; do
        cp v$((reload % 2)) server.so
        eventually answers_with v$((reload % 2))
    done
    touch ../enough
    wait "$client"
    client=
    awk '$0 !~ "^v[01], request " NR "$" { print; exit 1 }' ../replies
    equal "$(cut -d, -f1 ../replies | uniq | sed '1{/v0/d}' | wc -l)" 50
    equal "$(wc -l <../out)" 1
}
