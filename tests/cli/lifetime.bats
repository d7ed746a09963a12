#!/usr/bin/env bats
# A context starts and ends as glibc would have it, and leaves the process's state alone.

load common
load peers

# noisy OUTPUT NAME [FLAG...]: it reports its constructor, exit handler and destructor, and has the
# code on the standard input too.
noisy() {
    build "$1" -DNAME="\"$2\"" "${@:3}" <<END
static void handler(void) { puts("exit " NAME); }
__attribute__((constructor)) static void made(int argc) { printf(NAME " %d\n", argc); atexit(handler); }
__attribute__((destructor)) static void gone(void) { puts("~" NAME); }
$(cat)
END
}

@test "a program, its libraries and its plugins start and end in glibc's order, with its arguments" {
    noisy libdeep.so deep <<<''
    noisy liba.so a -ldeep <<<'void of_a(void) {}'
    noisy libb.so b <<<''
    noisy one.so one -lb <<<''
    noisy two.so two <<<'void of_a(void); void go(void) { of_a(); }'
    noisy app app -la -lb <<'END'
static void early(void) { puts("early"); }
__attribute__((section(".preinit_array"), used)) static void (*first)(void) = early;
static void *open_two(void *unused) { return dlopen("./two.so", RTLD_NOW); }
int main(void) {
    pthread_t thread;
    dlopen("./one.so", RTLD_NOW);
    pthread_create(&thread, NULL, open_two, NULL);
    return pthread_join(thread, NULL);
}
END
    run -0 ./app x y
    contains "${output//$'\n'/|}" 'early|deep 3' 'two 3|exit two|exit one|exit app|~app' '~a|exit a'
    like_native "${output//$'\n'/|}" ./app x y
}

@test "an unload ends modules as dlclose does" {
    noisy libdep.so dep <<<''
    noisy inner.so inner <<<''
    noisy plugin.so plugin -ldep <<<'static void *inner; void go(void) { inner = dlopen("./inner.so", RTLD_NOW); }
        __attribute__((destructor(200))) static void last(void) { puts("closing"); if (inner) dlclose(inner); }'
    steps_host
    like_dlopen 'dep 4|plugin 4|~plugin|exit plugin|closing|~dep|exit dep' open:./plugin.so close
    # What it has opened is still there for its destructors, which may close that.
    run -0 ./steps berth open:./plugin.so call:go close
    contains "${output//$'\n'/|}" '~plugin|exit plugin|closing|~inner|exit inner|~dep'
}

@test "exit() leaves main's variables alone for the threads that use them" {
    build libslow.so <<<'__attribute__((destructor)) static void slow(void) { usleep(50000); }'
    build app -lslow <<'END'
static void *watch(void *words) {
    for (volatile long *word = words;; word = words)
        while (word < (long *)words + 500)
            if (*word++ != 7) abort();
}
int main(void) {
    long words[500];
    pthread_t thread;
    for (int i = 0; i < 500; i++) words[i] = 7;
    pthread_create(&thread, NULL, watch, words);
    exit(3);
}
END
    ini '[search]' 'share = libslow.so' '[context]' 'unload_timeout = 50ms'
    run -3 ./app
    run -3 berth run --context ./app
    run -3 berth run --check-unload ./app
}

@test "a constructor's and a destructor's floating-point controls do not reach the host" {
    build plugin.so -lm <<<'#include <fenv.h>
        __attribute__((constructor, destructor)) static void round_up(void) { fesetround(FE_UPWARD); }
        void go(void) {}'
    build use.o <<<'#include <fenv.h>
        void use(void *unused) { printf("%d\n", fegetround() == FE_TONEAREST); }'
    steps_host use.o -lm
    run -0 ./steps dlopen open:./plugin.so host:go
    equal "$output" 0
    in_berth '1|1|1' open:./plugin.so host:go reset host:go close open:./plugin.so host:go
}

@test "a context that seeds a generator has glibc's sequence, whatever the host draws" {
    build plugin.so <<'END'
static char table[64];
void seed(void) { srand(5); srand48(6); }
void go(void) { printf("%d %ld %ld %ld %.5f\n", rand(), random(), lrand48(), mrand48(), drand48()); }
void other(void) {
    unsigned short state[3] = {1, 2, 3};
    char *old = initstate(9, table, sizeof table);
    printf("%d %d\n", rand(), initstate(1, table, 2) == NULL);
    setstate(old);
    lcong48((unsigned short[7]){1, 2, 3, 4, 5, 6, 7});
    printf("%ld %ld\n", nrand48(state), jrand48(state));
    printf("%d\n", *seed48(state));
}
END
    build use.o <<<'void use(void *unused) { printf("host %d %ld\n", rand(), lrand48()); }'
    steps_host use.o
    run -0 ./steps dlopen open:./plugin.so call:seed call:go call:other call:go
    local alone=$output
    run -0 ./steps dlopen open:./plugin.so host:go host:go
    local hosts=$output
    run -0 ./steps berth open:./plugin.so call:seed host:go call:go call:other host:go call:go close
    equal "$(grep -v host <<<"$output")" "$alone"
    equal "$(grep host <<<"$output")" "$hosts"
    like_dlopen 'host 1804289383 0' open:./plugin.so host:go
}

@test "a signal stack that is refused changes nothing" {
    build plugin.so <<'END'
static char memory[1 << 16];
void go(void) {
    stack_t now;
    sigaltstack(&(stack_t){memory, 0, sizeof memory}, NULL);
    printf("%d ", sigaltstack(&(stack_t){memory, 0, 9}, NULL));
    printf("%d ", sigaltstack(&(stack_t){memory, SS_DISABLE | 64, 0}, NULL));
    sigaltstack(NULL, &now);
    printf("%zu\n", now.ss_size);
}
END
    steps_host
    like_dlopen '-1 -1 65536' open:./plugin.so call:go close
}

@test "handlers that the host and a module chain in turn are each called once" {
    local chain='static struct sigaction below[2]; static int count;
        static void pass(int at, int number) { puts(NAME); if (below[at].sa_handler) below[at].sa_handler(number); }
        static void one(int number) { pass(0, number); } static void two(int number) { pass(1, number); }
        static void add(void) { sigaction(SIGUSR2, &(struct sigaction){count ? two : one}, below + count); count++; }'
    build plugin.so -DNAME='"module"' <<<"$chain void go(void) { add(); } void fire(void) { raise(SIGUSR2); }"
    build use.o -DNAME='"host"' <<<"$chain void use(void *unused) { add(); }"
    steps_host use.o
    like_dlopen 'host|module|host|module' open:./plugin.so call:go host:go call:go host:go call:fire
}

@test "argp lets a program's own options win over the standard ones" {
    local source='#include <argp.h>
        const char *argp_program_version = "1";
        static error_t parse(int key, char *text, struct argp_state *state) {
            return key == 86 || key == 117 ? printf("own %c\n", key) < 0 : ARGP_ERR_UNKNOWN; }
        static struct argp_option options[] = {{"verbose", 86}, {"usage", 117}, {0}};
        int main(int argc, char **argv) { return argp_parse(&(struct argp){options, parse}, argc, argv, 0, 0, 0); }'
    build app <<<"$source"
    build app.so <<<"$source"
    run -0 berth run --check-unload ./app.so -V --usage
    equal "$output" "$(./app -V --usage)"
    equal "$output" $'own V\nown u'
}

@test "holders have their C++ and Rust names" {
    build app++.so <<'END'
#include <utility>
namespace shop { template <class T> struct Till { static void *count(void *) { for (;;) pause(); } }; }
static void *by_rust(void *) __asm__("_ZN4shop5stock28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE");
static void *by_rust(void *) { for (;;) pause(); }
static void *by_newer(void *) __asm__("_RNvNtCs1a_4shop5shelf4fill");
static void *by_newer(void *) { for (;;) pause(); }
extern "C" int main() {
    pthread_t thread;
    for (auto start : {shop::Till<std::pair<int, char>>::count, by_rust, by_newer})
        pthread_create(&thread, NULL, start, NULL);
}
END
    ini '[context]' 'unload_timeout = 10ms'
    run -125 berth run --check-unload ./app++.so
    contains "$output" 'at shop::Till<...>::count in' 'at shop::stock::{{closure}} in' 'at shop::shelf::fill in'
}

@test "holders are named also for Rust's methods, enums in templates and operators" {
    local symbol starts='' source=''
    for symbol in _RNvNvMs0_NtNtNtCs1_3std3sys6thread4unixNtB7_6Thread3new12thread_start \
        _RNvXCs_4shopRNtB2_4TillNtB2_4Open3run _ZN4shop4TillILN1a4ModeE2EEpLEi _ZThn8_N4shop4TillD1Ev; do
        source+="void *$symbol(void *unused) { for (;;) pause(); }"
        starts+="pthread_create(&thread, NULL, $symbol, NULL);"
    done
    build app.so <<<"$source int main(void) { pthread_t thread; $starts }"
    ini '[context]' 'unload_timeout = 10ms'
    run -125 berth run --check-unload ./app.so
    contains "$output" 'at std::sys::thread::unix::Thread::new::thread_start in' \
        'at <&shop::Till as shop::Open>::run in' 'at shop::Till<...>::operator+= in' 'at shop::Till::~Till in'
}

# bats test_tags=kernel
@test "gdb finds the symbols of all that a context loads and unloads" {
    build plugin.so <<<''
    build app.so <<<'int main(void) { dlclose(dlopen("./plugin.so", RTLD_NOW)); return puts("ran") < 0; }'
    run -0 gdb -nx -batch -ex run --args berth run --check-unload ./app.so
    contains "$output" ran 'exited normally'
    lacks "${output,,}" 'could not load'
}

@test "quotes around a whole command are no part of it, unless they hold a file's name together" {
    mkdir 'my tools'
    build 'my tools/hi there' <<<'int main(int argc, char **argv) { printf("hi %d\n", argc); }'
    ini '[search]' 'path = my tools' '[commands]' 'web = "echo --port 5000"' \
        "both = 'echo \"a  b\" c'" 'path = "my tools/hi there"' 'name = "hi there"' 'lost = "my tools/no one"'
    equal "$(berth run web x)" '--port 5000 x'
    equal "$(berth run both)" 'a  b c'
    equal "$(berth run path x)" 'hi 2'
    equal "$(berth run name)" 'hi 1'
    run -127 berth run lost
    contains "$output" 'my tools/no one'
}

@test "settings that expand to too much in all are refused" {
    {
        printf '[properties]\na = %04000d\nb = ' 0
        # shellcheck disable=SC2016 # these are berth's variables
        printf '${a}%.0s' {1..30} && echo && seq -f 'k%g = ${b}' 200
    } >berth.ini
    run -125 berth config
    contains "$output" 'berth.ini:' 'over the limit of 16777216 bytes in all'
}

@test "1,100 dependencies load with 1,024 descriptors" {
    cc -shared -fPIC -xc - -o one.so <<<'static const char filler[40000] = {1}; int f(int i) { return filler[i]; }'
    local libraries=()
    for i in {1..1100}; do
        cp one.so "lib$i.so"
        libraries+=("-l$i")
    done
    build app.so "${libraries[@]}" <<<'int f(int); int main(void) { printf("%d\n", f(0)); }'
    ulimit -n 1024
    run -0 berth run --check-unload ./app.so
    equal "$output" 1
}

# replacer: builds ./replace, which loads its first argument with the flags in its second, each time
# before it unloads the instance before.
replacer() {
    build replace -rdynamic -I"$BUILD/include" -L"$BUILD/lib" -lberth -Wl,-rpath,"$BUILD/lib" <<'END'
#include <berth.h>
__thread int of_host;
int main(int argc, char **argv) {
    berth_runtime *runtime; berth_context *old = NULL, *new;
    berth_runtime_open(&(berth_runtime_options){sizeof(berth_runtime_options), .app_folder = "."}, &runtime);
    for (int i = 0; i < 100; i++, old = new) {
        berth_context_open(runtime, NULL, &new);
        if (berth_context_load_with(new, argv[1], atoi(argv[2])) || (old && berth_context_unload(old, 0)))
            return printf("%d: %s\n", i, berth_error());
        berth_context_close(old);
    }
}
END
}

@test "a plugin can be replaced for ever if two instances fit into static TLS" {
    replacer
    # glibc has no static TLS for a larger alignment.
    [[ $PROCESSOR == x86_64 ]] && largest=64 || largest=16
    for alignment in 1 8 "$largest"; do
        build plugin.so -ftls-model=initial-exec <<<"__thread _Alignas($alignment) char block[700];
            char *get(void) { return block; }"
        run -0 ./replace ./plugin.so 0
    done
    build libdep.so -ftls-model=initial-exec <<<'__thread char lower[350]; char *get(void) { return lower; }'
    build plugin.so -ldep -ftls-model=initial-exec <<<'__thread char upper[350]; char *get(void) { return upper; }'
    run -0 ./replace ./plugin.so 0
}

@test "static TLS is regained under the host-first flag, and from a plugin that uses others' variables" {
    replacer
    build plugin.so -ftls-model=initial-exec <<<'__thread char block[200]; char *get(void) { return block; }'
    run -0 ./replace ./plugin.so 4
    build plugin.so -ftls-model=initial-exec <<<'__thread char block[200]; extern __thread int of_host;
        char *get(void) { return block + of_host; }'
    run -0 ./replace ./plugin.so 0
    build plugin++.so -ftls-model=initial-exec <<<'#include <mutex>
        thread_local char block[200]; std::once_flag once; void go() { std::call_once(once, [] { block[0]++; }); }'
    ini '[search]' 'share = libstdc++.so.6'
    run -0 ./replace ./plugin++.so 0
}
