#!/usr/bin/env bats
# A hooked call behaves as glibc's does, and one that libc refuses changes nothing.

load common
load peers

# plugin [FLAG...]: builds ./plugin.so from the standard input, and a host for it.
plugin() {
    {
        printf '#include <%s.h>\n' aio errno error fcntl mqueue netdb sys/time sys/wait time
        cat
    } | build plugin.so "$@"
    steps_host ${HOST:+use.o}
}

# host: the standard input has the `use` function of the next host.
host() {
    HOST=1
    build use.o
}

# program [FLAG...]: builds ./app from the standard input. SHOW prints a call's error, or "ok".
program() {
    {
        printf '#include <%s.h>\n' dirent errno fcntl limits spawn sys/epoll sys/stat sys/wait
        echo '#define SHOW(call) puts((long)(call) == -1 ? strerrorname_np(errno) : "ok")'
        cat
    } | build app "$@"
}

# in_host EXPECTED: ./app prints that, both after exec and in a host that outlives it. The host has
# descriptor 7 for its children, and 8 for itself. Both are folders.
in_host() {
    cat >host.c <<'END'
#include <berth.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
static int count(void) {
    int open = 0;
    for (int number = 0; number < 200; number++) open += fcntl(number, F_GETFD) >= 0;
    return open;
}
int main(int argc, char **argv) {
    berth_runtime_options options = {sizeof options, .flags = BERTH_RUNTIME_NO_CACHE, .app_folder = "."};
    berth_runtime *runtime;
    berth_context *context;
    int code, folder = open(".", O_RDONLY);
    dup2(folder, 7), dup3(folder, 8, O_CLOEXEC), close(folder);
    if (argc > 1) return execl("./app", "./app", NULL);
    int before = count();
    if (berth_runtime_open(&options, &runtime) || berth_context_open(runtime, NULL, &context) ||
        berth_context_run(context, "./app", (const char *[]){"./app", NULL}, NULL, &code) ||
        berth_context_unload(context, 5000))
        return puts(berth_error());
    printf("host %d %d %d\n", fcntl(7, F_GETFD), fcntl(8, F_GETFD), count() - before);
    return code;
}
END
    host_program host host.c
    contains "$(berth explain --context ./app)" "runs in a context"
    run -0 ./host native
    equal "${output//$'\n'/|}" "$1"
    run -0 ./host
    equal "${output//$'\n'/|}" "$1|host 0 1 0"
}

@test "asynchronous requests that are refused, or over, hold nothing" {
    plugin <<'END'
static char byte;
static void told(union sigval unused) {}
static struct aiocb request = {.aio_fildes = -1, .aio_buf = &byte, .aio_nbytes = 1};
static void show(int result) { printf("%d %s\n", result, strerrorname_np(errno)); }
void with_notice(void) {
    request.aio_sigevent = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = told};
    request.aio_reqprio = -1;
    show(aio_read(&request));
}
void bad_mode(void) { show(lio_listio(99, (struct aiocb *[]){&request}, 1, NULL)); }
void failed_list(void) { show(lio_listio(LIO_WAIT, (struct aiocb *[]){&request}, 1, NULL)); }
END
    like_dlopen '-1 EINVAL' open:./plugin.so call:with_notice close
    like_dlopen '-1 EINVAL' open:./plugin.so call:bad_mode close
    like_dlopen '-1 EIO' open:./plugin.so call:failed_list close
}

@test "a request in progress still holds after a refused call with its control block" {
    build app.so <<'END'
#include <aio.h>
int main(void) {
    static char byte;
    static struct aiocb request = {.aio_buf = &byte, .aio_nbytes = 1};
    int ends[2];
    pipe(ends);
    request.aio_fildes = ends[0];
    return aio_read(&request) != 0 || aio_fsync(-1, &request) != -1;
}
END
    ini '[context]' 'unload_timeout = 10ms'
    run -125 berth run --check-unload ./app.so
    contains "$output" 'asynchronous I/O whose result it has not collected'
}

@test "a lookup that is cancelled, or asked for twice, holds nothing" {
    plugin <<'END'
static struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST};
static struct gaicb lookups[500], *list[500];
static void begin(int count) {
    for (int i = 0; i < count; i++) *(list[i] = lookups + i) = (struct gaicb){"127.0.0.1", NULL, &numeric};
    getaddrinfo_a(GAI_NOWAIT, list, count, NULL);
}
static void finish(struct gaicb *lookup) { while (gai_error(lookup) == EAI_INPROGRESS) usleep(100); }
void twice(void) {
    for (int i = 0; i < 2; i++)
        for (begin(1); !*(void *volatile *)&lookups->ar_result;) usleep(100);
    usleep(50000);
    finish(lookups);
    puts("done");
}
void cancel(void) {
    for (int cancelled = 0; !cancelled;) {
        begin(500);
        if (!(cancelled = gai_cancel(list[499]) == EAI_CANCELED)) finish(list[499]);
        for (int i = 0; i < 499; i++) finish(list[i]);
    }
    puts("cancelled");
}
END
    like_dlopen 'done' open:./plugin.so call:twice close
    like_dlopen cancelled open:./plugin.so call:cancel close
}

@test "a signal handler may ask for a request's result" {
    plugin <<'END'
static struct aiocb request;
static volatile int ticks;
static void tick(int number) { ticks += aio_error(&request) == 0; }
void go(void) {
    signal(SIGALRM, tick);
    ualarm(200, 200);
    for (pthread_key_t key; ticks < 500; pthread_key_delete(key)) pthread_key_create(&key, NULL);
    ualarm(0, 0);
    puts("done");
}
END
    run -0 timeout 10 ./steps dlopen open:./plugin.so call:go close
    run -0 timeout 10 ./steps berth open:./plugin.so call:go close
    equal "$output" 'done'
}

# bats test_tags=kernel
@test "an unload cancels only a queue's notification that is the context's" {
    host <<'END'
#include <fcntl.h>
#include <mqueue.h>
int queue;
__attribute__((constructor)) static void make(void) {
    char name[32];
    sprintf(name, "/berth-hooks-%d", getpid());
    queue = mq_open(name, O_CREAT | O_RDWR, 0600, &(struct mq_attr){0, 1, 1});
    mq_unlink(name);
}
void use(void *unused) {
    puts(queue < 0 ? "no queues" : mq_notify(queue, &(struct sigevent){.sigev_notify = SIGEV_NONE}) ? "busy" : "free");
}
END
    plugin <<'END'
extern int queue;
static volatile int was_told;
static void told(union sigval unused) { was_told = 1; }
static struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = told};
void watch(void) { printf("%d\n", mq_notify(queue, &event)); }
void cancel(void) { mq_notify(queue, NULL); }
void fire(void) { for (mq_send(queue, "", 1, 0); !was_told;) usleep(1000); usleep(20000); }
END
    [[ $(./steps dlopen open:./plugin.so host:watch) != 'no queues' ]] || skip 'no message queues'
    local check=(close open:./plugin.so host:watch)
    like_dlopen 'free|-1|busy' open:./plugin.so host:watch call:watch "${check[@]}"
    like_dlopen '0|free|busy' open:./plugin.so call:watch call:cancel host:watch "${check[@]}"
    like_dlopen '0|free|busy' open:./plugin.so call:watch call:fire host:watch "${check[@]}"
    in_berth '0|-1|free' open:./plugin.so call:watch call:watch "${check[@]}"
}

@test "a timer that a context has failed to set, or has stopped, stays the host's" {
    host <<'END'
#include <sys/time.h>
void use(void *unused) {
    struct itimerval minute = {.it_value = {60}}, real, virtual;
    setitimer(ITIMER_REAL, &minute, &real);
    setitimer(ITIMER_VIRTUAL, &minute, &virtual);
    printf("%d %d\n", real.it_value.tv_sec > 0, virtual.it_value.tv_sec > 0);
}
END
    plugin <<'END'
void refused(void) { printf("%d\n", (int)ualarm(2000000, 0)); }
void stop(void) { setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL); }
END
    like_dlopen '0 0|-1|1 1' open:./plugin.so host:stop call:refused close open:./plugin.so host:stop
    like_dlopen '0 0|1 1' open:./plugin.so call:stop host:stop close open:./plugin.so host:stop
}

@test "dlerror tells of the latest call only, and names a missing version" {
    plugin <<'END'
void go(void) {
    void *self = dlopen("./plugin.so", RTLD_NOW), *map;
    dlsym(self, "missing");
    dlinfo(self, RTLD_DI_LINKMAP, &map);
    printf("%d\n", !dlerror());
    dlinfo(self, 999, &map);
    dlsym(self, "go");
    printf("%d\n", !dlerror());
    dlvsym(self, "missing", "V1");
    puts(strstr(dlerror(), "undefined"));
    dlclose(self);
}
END
    like_dlopen '1|1|undefined symbol: missing, version V1' open:./plugin.so call:go close
}

@test "timers work in a library that was linked without librt" {
    plugin -nostdlib <<'END'
void go(void) {
    timer_t timer = 0;
    struct itimerspec left = {0};
    struct sigevent silent = {.sigev_notify = SIGEV_NONE};
    timer_create(CLOCK_MONOTONIC, &silent, &timer);
    timer_delete(timer);
    printf("%d ", timer_create(CLOCK_MONOTONIC, &silent, &timer));
    printf("%d ", timer_settime(timer, 0, &(struct itimerspec){.it_value = {60}}, NULL));
    printf("%d ", timer_gettime(timer, &left));
    printf("%d %d ", left.it_value.tv_sec > 0, timer_getoverrun(timer));
    printf("%d\n", timer_delete(timer));
}
END
    like_dlopen '0 0 0 1 0 0' open:./plugin.so call:go close
}

@test "an unload stops its own context's profil and no other, and waits for sprofil" {
    host <<'END'
#include <sys/time.h>
void use(void *unused) {
    struct itimerval timer;
    getitimer(ITIMER_PROF, &timer);
    puts(timerisset(&timer.it_interval) ? "on" : "off");
}
END
    plugin <<'END'
#include <sys/profil.h>
static unsigned short counts[64];
void regions(void) { sprofil(&(struct prof){counts, sizeof counts, 4096, 65536}, 1, NULL, PROF_USHORT); }
void stop(void) { sprofil(NULL, 0, NULL, 0); }
void plain(void) { profil(counts, sizeof counts, 0, 2); }
END
    run -1 ./steps berth open:./plugin.so call:regions close
    contains "$output" 'profiling by sprofil'
    like_dlopen off open:./plugin.so call:regions call:stop host:stop close
    cat >two.c <<'END'
#include <berth.h>
void use(void *);
int main(void) {
    berth_runtime *runtime;
    berth_context *contexts[2];
    berth_handle handle;
    berth_runtime_open(0, &runtime);
    for (int i = 0; i < 2; i++) {
        berth_context_open(runtime, 0, contexts + i);
        berth_context_load(contexts[i], "./plugin.so");
        berth_context_symbol(contexts[i], "./plugin.so", "plain", &handle);
        ((void (*)(void))berth_handle_enter(handle))();
        berth_handle_leave(handle);
        berth_handle_close(handle);
    }
    for (int i = 0; i < 2; use(0)) berth_context_unload(contexts[i++], 5000);
}
END
    host_program two two.c use.o
    equal "$(./two)" $'on\noff'
}

@test "signal() blocks its signal in the action that it sets" {
    plugin <<'END'
static void handle(int number) {}
static void show(void) {
    struct sigaction action;
    sigaction(SIGUSR1, NULL, &action);
    printf("%d\n", sigismember(&action.sa_mask, SIGUSR1));
}
void go(void) {
    signal(SIGUSR1, handle), show();
    sysv_signal(SIGUSR1, handle), show();
    printf("%d\n", signal(0, handle) == SIG_ERR && errno == EINVAL);
}
END
    like_dlopen '1|0|1' open:./plugin.so call:go close
}

@test "a signal stack is the context's only while it is in force" {
    host <<'END'
static char memory[1 << 16];
static void *work(void *go) {
    sigaltstack(&(stack_t){memory, 0, sizeof memory}, NULL);
    ((void (*)(void))go)();
    for (memory[0] = 1;;) pause();
}
void use(void *go) {
    pthread_t thread;
    stack_t now;
    if (!go) sigaltstack(NULL, &now), printf("%zu\n", now.ss_size);
    else for (pthread_create(&thread, NULL, work, go); !*(volatile char *)memory;) usleep(1000);
}
END
    plugin <<'END'
void use(void *);
static char memory[1 << 17];
void borrow(void) {
    stack_t old;
    sigaltstack(&(stack_t){memory, 0, sizeof memory}, &old);
    printf("%d\n", sigaltstack(&old, NULL));
}
void spawn(void) {
    sigaltstack(&(stack_t){memory, 0, sizeof memory}, NULL);
    if (vfork() == 0) _exit(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
}
void show(void) { use(NULL); }
END
    like_dlopen 0 open:./plugin.so host:borrow close
    in_berth '131072|0' open:./plugin.so call:spawn call:show close open:./plugin.so call:show
}

@test "a thread that is cancelled in a stream's function leaves the context" {
    plugin <<'END'
static ssize_t block(void *cookie, char *buffer, size_t size) { for (;;) pause(); }
static void *work(void *stream) { fgetc(stream); return NULL; }
void go(void) {
    pthread_t thread;
    FILE *stream = fopencookie(NULL, "r", (cookie_io_functions_t){block});
    pthread_create(&thread, NULL, work, stream);
    pthread_cancel(thread);
    printf("%d\n", pthread_join(thread, NULL));
}
END
    like_dlopen 0 open:./plugin.so call:go close
}

@test "a fork handler may fork" {
    plugin <<'END'
static int depth;
static void spawn(void) { if (fork() == 0) _exit(0); wait(NULL); }
static void before(void) { puts("before"); }
static void after(void) { puts("after"); if (!depth++) spawn(); }
void go(void) { pthread_atfork(before, after, NULL); spawn(); }
END
    [[ $(getconf GNU_LIBC_VERSION) != *2.3[45] ]] || skip 'this glibc does not allow it'
    like_dlopen 'before|after|before|after' open:./plugin.so call:go close
}

@test "error_at_line does not exit for a line that it passes over, nor keep a module's text" {
    host <<<'#include <error.h>
        void use(void *unused) { error_at_line(0, 0, "host", 1, "too"); }'
    plugin <<'END'
static void quiet(void) {}
void go(void) {
    error_print_progname = quiet;
    error_one_per_line = 1;
    for (volatile int status = 0; status < 2; status++) error_at_line(status, 0, "file", 1, "once");
    puts("on");
}
END
    like_dlopen 'file:1: once|on' open:./plugin.so call:go
    build other.so <<<'char room[1 << 24]; void go(void) {}'
    run -0 ./steps berth open:./other.so open:./plugin.so call:go close open:./other.so host:go
    contains "$output" 'host:1: too'
}

@test "argp exits where glibc's does, whatever a parser does with its streams and flags" {
    local how word source='#include <argp.h>
        #define IS(text) (strcmp(getenv("HOW"), text) == 0)
        static error_t parse(int key, char *text, struct argp_state *state) {
            if (key == ARGP_KEY_INIT && IS("silent")) state->err_stream = state->out_stream = NULL;
            if (key == ARGP_KEY_INIT && IS("stdout")) state->err_stream = stdout;
            if (key == ARGP_KEY_INIT && IS("stay")) state->flags |= ARGP_NO_EXIT;
            if (key == ARGP_KEY_INIT && IS("mute")) state->flags |= ARGP_NO_ERRS;
            if (key == ARGP_KEY_ERROR || key == ARGP_KEY_FINI) puts("cleaning");
            if (key == 101) argp_error(state, "bad");
            if (key == 102) argp_failure(state, 3, 0, "failed");
            if (key == 104) argp_state_help(state, state->err_stream, ARGP_HELP_SEE);
            if (key == 119 && state->err_stream) fputs("own words\n", state->err_stream);
            return key == 119 || key == 104 ? EINVAL : key == 101 || key == 102 ? 0 : ARGP_ERR_UNKNOWN;
        }
        static struct argp_option options[] = {{0, 101}, {0, 102}, {0, 104}, {0, 119}, {0}};
        const char *argp_program_version = "1";
        int main(int argc, char **argv) {
            argv[0] = "app";
            return printf("gave %d\n", argp_parse(&(struct argp){options, parse}, argc, argv, 0, 0, 0)) < 0;
        }'
    build app <<<"$source"
    build app.so <<<"$source"
    for how in plain silent stdout stay mute; do
        for word in -e -f -h -w -x extra --usage --help --program-name=other -V; do
            [[ $how$word != silent-V ]] || continue
            HOW=$how run ./app "$word" -e
            local native="$how $word: $status $output"
            HOW=$how run berth run --check-unload ./app.so "$word" -e
            equal "$how $word: $status $output" "$native"
        done
    done
}

@test "execl takes any number of words, and fexecve refuses what glibc's does" {
    program -w <<END
int main(int argc, char **argv) {
    SHOW(fexecve(-1, argv, environ));
    SHOW(fexecve(0, argv, NULL));
    fflush(stdout);
    SHOW(execl("/bin/sh", "sh", "-c", "echo \$#", $(printf '"x", %.0s' {0..2000}) NULL));
}
END
    like_native 'EINVAL|EINVAL|2000' ./app
}

# bats test_tags=kernel
@test "fexecve starts a script, by the program's own number for it" {
    # shellcheck disable=SC2016 # the script expands it
    printf '#!/bin/sh\necho $0\n' >script
    chmod +x script
    program -w <<'END'
int main(int argc, char **argv) { return fexecve(dup2(open("script", O_RDONLY), 0), argv, environ); }
END
    like_native /dev/fd/0 ./app
    equal "$(berth run --contain ./app)" /dev/fd/0
}

@test "fortified calls keep their checks" {
    program -O2 -D_FORTIFY_SOURCE=2 -fbuiltin -w <<'END'
int main(int argc, char **argv) {
    char small[8];
    volatile int large = 16, creates = O_CREAT | O_WRONLY;
    switch (argv[1][0]) {
    case 'a': return readlink("/proc/self/exe", small, large) < 0;
    case 'b': return readlinkat(AT_FDCWD, ".", small, large) < 0;
    case 'c': return !realpath("/", small);
    case 'd': return open("made", creates) < 0;
    case 'e': return openat64(AT_FDCWD, "made", creates) < 0;
    }
}
END
    contains "$(berth explain --context ./app)" "runs in a context"
    local call
    for call in a b c d e; do
        run -134 ./app $call
        run -134 berth run --context ./app $call
    done
}

# bats test_tags=kernel
@test "/proc/self/exe is a link to a file that is running, by every call" {
    program <<'END'
#define SELF "/proc/self/exe"
int old_stat(int, const char *, struct stat *), old_statat(int, int, const char *, struct stat *, int);
#ifdef __x86_64__
#define LAYOUT 1
__asm__(".symver old_stat, __xstat64@GLIBC_2.2.5; .symver old_statat, __fxstatat@GLIBC_2.4");
#else
#define LAYOUT 0
__asm__(".symver old_stat, __xstat64@GLIBC_2.17; .symver old_statat, __fxstatat@GLIBC_2.17");
#endif
int main(int argc, char **argv) {
    struct stat own, seen[3] = {0};
    SHOW(readlink(SELF, argv[0], 0));
    SHOW(open(SELF, O_RDONLY | O_NOFOLLOW));
    SHOW(open(SELF, O_WRONLY));
    SHOW(fopen(SELF, "r+") ? 0 : -1);
    SHOW(freopen(SELF, "a", tmpfile()) ? 0 : -1);
    stat(argv[0], &own);
    old_stat(LAYOUT, SELF, seen);
    old_statat(LAYOUT, AT_FDCWD, SELF, seen + 1, 0);
    fstat(fileno(freopen(SELF, "r", stdin)), seen + 2);
    for (int i = 0; i < 3; i++) printf("%d", seen[i].st_ino == own.st_ino);
}
END
    like_native 'EINVAL|ELOOP|ETXTBSY|ETXTBSY|ETXTBSY|111' ./app
}

@test "pidfd_spawn starts the program itself for /proc/self/exe" {
    printf '#include <spawn.h>\nvoid *spawn = pidfd_spawn;' | cc -D_GNU_SOURCE -fsyntax-only -xc - ||
        skip 'this glibc has no pidfd_spawn'
    program <<'END'
int main(int argc, char **argv) {
    char *words[] = {"app", "child", NULL};
    siginfo_t info;
    int child;
    if (argc > 1) return puts("child") < 0;
    for (int i = 0; i < 2; waitid(P_PIDFD, child, &info, WEXITED))
        if ((i++ ? pidfd_spawnp : pidfd_spawn)(&child, "/proc/self/exe", NULL, NULL, words, environ)) return 1;
}
END
    ./app || skip 'this kernel has no pidfd_spawn'
    like_native 'child|child' ./app
}

@test "calls on descriptors that are refused leave the host's alone" {
    program <<'END'
int main(void) {
    for (int i = 0; i < 100; i++) dup3(1, 7, -1);
    SHOW(dup3(1, 7, -1));
    SHOW(close_range(7, 7, 64));
    SHOW(fcntl(7, F_GETFD));
    SHOW(fdopen(8, "r") ? 0 : -1);
    SHOW(fdopendir(8) ? 0 : -1);
    SHOW(dup2(1, 7));
}
END
    in_host 'EINVAL|EINVAL|ok|EBADF|EBADF|ok'
}

@test "an inherited descriptor that is marked close-on-exec stays open, and the host gets it back" {
    local mark
    for mark in 'fcntl(7, F_SETFD, FD_CLOEXEC)' 'close_range(3, ~0, CLOSE_RANGE_CLOEXEC)'; do
        program <<<"int main(void) { $mark; printf(\"%d\n\", fcntl(7, F_GETFD)); }"
        in_host 1
    done
}

@test "descriptors are followed through the relatives and other names of a call" {
    program <<'END'
int __open(const char *, int, ...), __close(int), __dup2(int, int), __pipe(int *);
int main(void) {
    SHOW(__close(8));
    SHOW(mkstemps((char[]){"XXXXXX.a"}, 2));
    SHOW(mkostemps64((char[]){"XXXXXX.a"}, 2, 0));
    SHOW(epoll_create(1));
    SHOW(__open(".", O_RDONLY));
    SHOW(__pipe((int[2]){0}));
    SHOW(closedir(fdopendir(7)));
    SHOW(__dup2(1, 8));
}
END
    in_host 'EBADF|ok|ok|ok|ok|ok|ok|ok'
}

@test "close_range and fork are no cancellation points" {
    program <<'END'
static void *work(void *unused) {
    int number = dup(1), status = 0;
    pthread_cancel(pthread_self());
    close_range(number, number, 0);
    pid_t child = fork();
    if (child == 0) _exit(5);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    waitpid(child, &status, 0);
    printf("%d\n", WEXITSTATUS(status));
    return NULL;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}
END
    in_host 5
}

@test "a buffer of no size makes a stream unbuffered" {
    plugin <<'END'
void go(void) {
    FILE *stream = tmpfile();
    setvbuf(stream, (char[1]){0}, _IOFBF, 0);
    fputs("abc", stream);
    printf("%ld\n", lseek(fileno(stream), 0, SEEK_CUR));
}
END
    like_dlopen 3 open:./plugin.so call:go close
}


@test "a hook calls the version of a function that the import names" {
    only_on_x86_64 'glibc for aarch64 began after most of these versions'
    plugin <<'END'
#include <glob.h>
#include <dirent.h>
#include <regex.h>
#include <sys/stat.h>
#define OLD(name) __asm__(".symver " #name ", " #name "@GLIBC_2.2.5");
OLD(glob) OLD(fmemopen) OLD(realpath) OLD(timer_create) OLD(timer_settime) OLD(timer_delete)
void go(void) {
    glob_t found = {.gl_opendir = (void *)opendir, .gl_readdir = (void *)readdir, .gl_closedir = (void *)closedir, .gl_stat = stat};
    static char record[8] = "AAAAAAA";
    FILE *stream = fmemopen(record, sizeof record, "wb");
    int ids[2] = {0, 77};
    fputs("xy", stream), fclose(stream);
    printf("%d %s %d ", glob("plugin.so", GLOB_ALTDIRFUNC, NULL, &found), record, !realpath(".", NULL));
    timer_create(CLOCK_MONOTONIC, NULL, (timer_t *)ids);
    printf("%d %d ", ids[1], timer_settime((timer_t)(long)*ids, 0, &(struct itimerspec){0}, NULL));
    printf("%d\n", timer_delete((timer_t)(long)*ids));
    FILE *(*looked_up)(void *, size_t, const char *) = dlvsym(RTLD_DEFAULT, "fmemopen", "GLIBC_2.2.5");
    stream = looked_up(record, sizeof record, "wb");
    fputs("z", stream), fclose(stream), puts(record), fflush(stdout);
}
END
    like_dlopen '0 xyAAAAA 1 77 0 0|zyAAAAA' open:./plugin.so call:go close
    ini '[context]' 'contained = yes'
    in_berth '0 xyAAAAA 1 77 0 0|zyAAAAA' open:./plugin.so call:go close
}

@test "a generator's state that is put back goes on where it was" {
    plugin <<'END'
void go(void) {
    static char other[128];
    unsigned short before[3];
    printf("%ld %ld ", random(), lrand48());
    setstate(initstate(5, other, sizeof other));
    memcpy(before, seed48((unsigned short[]){1, 2, 3}), sizeof before), seed48(before);
    printf("%ld %ld ", random(), lrand48());
    srandom(7), random(), setstate(initstate(5, other, sizeof other));
    printf("%ld\n", random()), fflush(stdout);
}
END
    expected=$(./steps dlopen open:./plugin.so call:go)
    in_berth "$expected" open:./plugin.so call:go
    ini '[context]' 'contained = yes'
    in_berth "$expected" open:./plugin.so call:go
}

@test "100,000 fork handlers all run, and go with their context" {
    plugin <<'END'
static int calls;
static void count(void) { calls++; }
void go(void) {
    for (int i = 0; i < 100000; i++) pthread_atfork(count, count, NULL);
    if (!fork()) _exit(0);
    printf("%d\n", calls);
}
END
    like_dlopen '200000|200000' open:./plugin.so call:go close open:./plugin.so call:go
}

@test "shared libraries see the executable's environ, also those that it opens later" {
    finder='extern char **environ; const char *NAME(void) {
        for (char **each = environ; *each; each++) if (!strncmp(*each, "COLOUR=", 7)) return *each;
        return "unset"; }'
    build libbelow.so -DNAME=below <<<"$finder"
    build liblate.so -DNAME=late <<<"$finder"
    build libfirst.so -DNAME=first -lbelow <<<"$finder"
    program -lfirst -lbelow <<'END'
extern char **environ; const char *first(void), *below(void);
int main(void) {
    const char *(*late)(void) = dlsym(dlopen("liblate.so", RTLD_NOW), "late");
    setenv("COLOUR", "red", 1);
    printf("%s %s %s\n", first(), below(), late());
    return !environ;
}
END
    ini '[search]' 'share = libfirst.so' 'share = libbelow.so' 'share = liblate.so'
    equal "$(berth run --context ./app)" 'COLOUR=red COLOUR=red COLOUR=red'
    run -125 berth run --check-unload ./app
    contains "$output" 'the shared library libfirst.so would not see its environment'
}
