#!/usr/bin/env bats
# In a context a name binds where ld.so would bind it. Each test compares the two.

load common
load peers

# says OUTPUT FUNCTION TEXT [FLAG...]: a library whose function prints that text.
says() {
    build "$1" "${@:4}" <<<"void $2(void) { puts(\"$3\"); }"
}

# calls OUTPUT FUNCTION [FLAG...]: a library whose `go` calls that function.
calls() {
    build "$1" "${@:3}" <<<"void $2(void); void go(void) { $2(); }"
}

@test "a shared library's variable is the host's copy of it" {
    build libcount.so <<<'int count; void bump(void) { count++; }'
    build plugin.so -lcount <<<'extern int count; void go(void) { printf("%d\n", count); }'
    [[ $PROCESSOR == x86_64 ]] || direct=(-fno-pic -no-pie) # or it would go through the GOT
    build use.o "${direct[@]}" <<<'extern int count; void use(void (*go)(void)) { count = 7; go(); }'
    steps_host "${direct[@]}" use.o -lcount
    readelf -r steps | grep 'COPY.* count'
    ini '[search]' 'share = libcount.so'
    like_dlopen 7 open:./plugin.so host:go close
}

@test "a C++ host and its plugin share std::cout, new and exceptions, with libstdc++ private or not" {
    build host++.o <<'END'
#include <iostream>
#include <string>
static int blocks;
void *operator new(size_t size) { blocks++; return (char *)malloc(size + 32) + 32; }
void operator delete(void *block) noexcept { free((char *)block - 32); }
void operator delete(void *block, size_t) noexcept { operator delete(block); }
extern "C" void use(void (*go)(std::string &)) {
    std::string text;
    try { go(text); } catch (const std::exception &error) { std::cout << error.what() << std::endl; }
    std::cout << text.size() << ' ' << (blocks > 0) << ' ' << std::uncaught_exceptions() << std::endl;
}
END
    build plugin++.so <<'END'
#include <iostream>
extern "C" void go(std::string &text) {
    text.assign(500, 'x');
    delete[] new int[9];
    std::cout << 0.5 << std::endl;
    throw std::out_of_range("thrown");
}
END
    steps_host host++.o -lstdc++
    like_dlopen '0.5|thrown|500 1 0' open:./plugin++.so host:go close
    ini '[search]' 'share = libstdc++.so.*'
    like_dlopen '0.5|thrown|500 1 0' open:./plugin++.so host:go close
}

@test "all of a module's own allocator gives way to the host's" {
    build liballoc.so <<'END'
void *malloc(size_t size) { abort(); }
void free(void *block) { abort(); }
char *strndup(const char *text, size_t size) { abort(); }
char *realpath(const char *path, char *to) { abort(); }
void free_sized(void *block, size_t size) { abort(); }
END
    build plugin.so -lalloc <<'END'
void free_sized(void *, size_t);
void go(void) { char *text = strndup("words", 4); puts(text); free(text); free(realpath(".", NULL)); }
void sized(void) { free_sized(malloc(9), 9); puts("freed"); }
END
    steps_host
    like_dlopen word open:./plugin.so call:go close
    in_berth freed open:./plugin.so call:sized close
}

@test "a preloaded library overrides any library, also in its calls to itself and for rand" {
    build libreal.so <<<'void speak(void) { puts("real"); } void again(void) { speak(); }'
    build plugin.so -lreal <<<'void speak(void), again(void);
        void go(void) { speak(); again(); srand(1); printf("%d\n", rand()); }'
    build libfake.so <<<'void speak(void) { puts("fake"); } int rand(void) { return 4; }'
    steps_host
    LD_PRELOAD=$PWD/libfake.so like_dlopen 'fake|fake|4' open:./plugin.so call:go close
    # As with /etc/ld.so.preload, nothing in the environment says so.
    run -0 "$LINKER" --preload "$PWD/libfake.so" ./steps berth open:./plugin.so call:go
    equal "$output" $'fake\nfake\n4'
}

@test "a library that the host merely links does not override a private one" {
    says libmine.so speak host
    says libtheirs.so speak private
    calls plugin.so speak -ltheirs
    steps_host -lmine
    in_berth private open:./plugin.so call:go close
}

@test "a module sees itself, then its openers, then the host" {
    build use.o <<<'void a(void) { puts("host a"); } void b(void) { puts("host b"); }
        void c(void) { puts("host c"); }'
    local open='((void (*)(void))dlsym(dlopen(NEXT, RTLD_NOW), "go"))();'
    build outer.so -DNEXT='"./middle.so"' <<<"void a(void) { puts(\"outer a\"); }
        void own(void) { puts(\"outer\"); } void go(void) { $open }"
    build middle.so -DNEXT='"./inner.so"' <<<"void b(void) { puts(\"middle b\"); } void go(void) { $open }"
    build inner.so <<<'void a(void), b(void), c(void); void own(void) { puts("inner"); }
        void go(void) { own(); a(); b(); c(); ((void (*)(void))dlsym(RTLD_DEFAULT, "a"))(); }'
    steps_host use.o
    in_berth 'inner|outer a|middle b|host c|outer a' open:./outer.so call:go close
}

@test "each flag of a load does as dlopen's, also after a reset" {
    build use.o <<<'int level = 4;'
    build lazy.so -Wl,-z,lazy <<<'void absent(void); int n; void go(void) { n ? absent() : (void)puts("lazy"); }'
    build single.so <<<'int level = 1; void go(void) { printf("%d\n", level); }'
    says base.so base base
    calls user.so base
    steps_host use.o
    like_dlopen lazy lazy:./lazy.so call:go close
    like_dlopen 4 first:./single.so call:go close
    like_dlopen base global:./base.so open:./user.so call:go close
    in_berth '1|4|1' open:./single.so call:go close first:./single.so call:go close open:./single.so call:go
    in_berth 'base|4' global:./base.so reset open:./user.so call:go first:./single.so reset reset call:go
    run -1 ./steps berth open:./base.so open:./user.so
    contains "$output" 'undefined symbol: base'
}

@test "under the host-first flag, a dependency that the host has is not constructed again" {
    build libboth.so <<<'__attribute__((constructor)) static void made(void) { puts("made"); }'
    says plugin.so go went -lboth
    steps_host -lboth
    run -0 ./steps berth first:./plugin.so call:go close
    equal "$output" $'made\nwent'
}

@test "a library after libc or libm does not override it, and one before does" {
    build liblate.so <<<'int atoi(const char *text) { return -1; } double floor(double x) { return -1; }
        int own(void) { return atoi("5"); }'
    build libmid.so -llate <<<''
    local main='int own(void); int main(void) {
        printf("%d %g %d %d\n", atoi("4"), floor(2.5), own(), ((int (*)(char *))dlsym(RTLD_DEFAULT, "atoi"))("6")); }'
    build late -lm -lc -llate <<<"$main"
    build early -llate -lm <<<"$main"
    like_native '4 2 5 6' ./late
    like_native '-1 -1 -1 -1' ./early
}

@test "a program's plugin comes after the program's libraries, but with RTLD_DEEPBIND before" {
    says libold.so speak old
    says libnew.so speak new
    calls plain.so speak -lnew
    calls deep.so speak -lnew
    build own.so <<<'int atoi(const char *text) { return -1; } void go(void) { printf("%d\n", atoi("3")); }'
    build app -lold <<<'static void go(char *path, int flags) { ((void (*)(void))dlsym(dlopen(path, flags), "go"))(); }
        int main(void) { go("./plain.so", RTLD_NOW); go("./deep.so", RTLD_NOW | RTLD_DEEPBIND); go("./own.so", RTLD_NOW); }'
    like_native 'old|new|3' ./app
}

@test "unique symbols have one instance in a context, thread-local ones too" {
    local source='inline int &count() { static int n; return n; }
        inline int &mine() { static thread_local int n; return n; }
        extern "C" void go() { printf("%d %d\n", ++count(), ++mine()); }'
    build a++.so <<<"$source"
    build b++.so <<<"$source"
    steps_host
    like_dlopen '1 1|2 2' open:./a++.so call:go open:./b++.so call:go
    in_berth '1 1|2 2|1 1|1 1|2 2' open:./a++.so call:go open:./b++.so call:go close \
        open:./b++.so call:go close open:./a++.so call:go open:./b++.so call:go close
}

@test "dlclose counts, runs the destructors at zero, and keeps what glibc keeps" {
    local source='static int n; void go(void) { printf(NAME " %d\n", ++n); }
        __attribute__((destructor)) static void gone(void) { puts("~" NAME); }'
    build libdep.so -DNAME='"dep"' <<<"${source/go/dep}"
    build plain.so -DNAME='"plain"' -ldep <<<"$source"
    build sticky.so -DNAME='"sticky"' -Wl,-z,nodelete <<<"$source"
    build base.so -DNAME='"base"' <<<"${source/go/base}"
    calls user.so base
    build app <<'END'
static void *use(const char *path, int flags) {
    void *handle = dlopen(path, RTLD_NOW | flags), *go = dlsym(handle, "go");
    if (go) ((void (*)(void))go)();
    return handle;
}
int main(void) {
    void *first = use("./plain.so", 0);
    dlclose(use("./plain.so", 0));
    dlclose(first);
    printf("loaded %d\n", dlopen("./plain.so", RTLD_NOW | RTLD_NOLOAD) != NULL);
    dlclose(use("./plain.so", 0));
    void *base = use("./base.so", RTLD_GLOBAL), *user = use("./user.so", 0);
    dlclose(base);
    dlclose(use("./user.so", 0));
    dlclose(user);
    dlclose(use("./sticky.so", 0));
    dlclose(use("./sticky.so", 0));
}
END
    like_native 'plain 1|plain 2|~plain|~dep|loaded 0|plain 1|~plain|~dep|base 1|base 2|~base|sticky 1|sticky 2|~sticky' ./app
}

@test "a program can reload a plugin more often than a context has room for modules" {
    build plugin.so <<<'static int n; static void bye(void) {} int go(void) { atexit(bye); return ++n; }'
    build app <<'END'
int main(void) {
    int sum = 0;
    for (int i = 0; i < 5000; i++) {
        void *handle = dlopen("./plugin.so", RTLD_NOW);
        sum += ((int (*)(void))dlsym(handle, "go"))();
        dlclose(handle);
    }
    printf("%d\n", sum);
}
END
    like_native 5000 ./app
}

@test "a closed module that has left a handler behind stays mapped" {
    build plugin.so <<<'static void note(int number) { puts("handled"); } void go(void) { signal(SIGUSR1, note); }'
    build app <<<'int main(void) { void *handle = dlopen("./plugin.so", RTLD_NOW);
        ((void (*)(void))dlsym(handle, "go"))(); dlclose(handle); raise(SIGUSR1); }'
    run -0 berth run --check-unload ./app
    equal "$output" handled
}

@test "LD_LIBRARY_PATH counts as it was at the start" {
    mkdir before after
    says before/libx.so go before
    says after/libx.so go after
    local open='setenv("LD_LIBRARY_PATH", "after", 1); ((void (*)(void))dlsym(dlopen("libx.so", RTLD_NOW), "go"))();'
    build app <<<"int main(void) { $open }"
    build plugin.so <<<"void go(void) { $open }"
    steps_host
    export LD_LIBRARY_PATH=before
    like_native before ./app
    like_dlopen before open:./plugin.so call:go close
}

@test "the vDSO can be opened, and a mode without a binding is refused" {
    [[ $PROCESSOR == x86_64 ]] && prefix=vdso || prefix=kernel
    build app "-DGET_TIME=\"__${prefix}_gettimeofday\"" <<<'int main(void) {
        printf("%d\n", dlsym(dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD), GET_TIME) != NULL);
        printf("%d\n", dlopen("libz.so.1", RTLD_GLOBAL) != NULL); puts(dlerror()); }'
    like_native '1|0|libz.so.1: invalid mode for dlopen(): Invalid argument' ./app
}

@test "without a snapshot, /proc/self/maps names a module's own file" {
    build plugin.so -Wl,-z,separate-code <<'END'
static void resolved(void) {}
static void *choose(void) { return resolved; }
void indirect(void) __attribute__((ifunc("choose")));
void go(void) {
    char line[4200];
    unsigned long from, to, here = (unsigned long)go;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx", &from, &to) && to <= here) {}
    fputs(strchr(line, '/'), stdout);
}
END
    build app <<<'int main(void) { ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "go"))(); }'
    ini '[context]' 'snapshot = auto' # a context, if it can have one
    run -0 berth run ./app
    equal "$output" "$PWD/plugin.so"
    ini '[context]' 'snapshot = no'
    steps_host
    like_dlopen "$PWD/plugin.so" open:./plugin.so call:go close
}

@test "the host's lookup gives a resolver the arguments that the dynamic linker would" {
    build plugin.so <<'END'
#include <sys/auxv.h>
static int right(void) { return 1; }
static int wrong(void) { return 0; }
#ifdef __aarch64__
#include <sys/ifunc.h>
static void *choose(uint64_t features, const __ifunc_arg_t *more) {
    return features == (getauxval(AT_HWCAP) | _IFUNC_ARG_HWCAP) &&
           more->_hwcap2 == getauxval(AT_HWCAP2) ? right : wrong;
}
#else
static void *choose(void) { return right; }
#endif
int indirect(void) __attribute__((ifunc("choose")));
END
    run -0 berth shell <<<$'load a ./plugin.so\ncall a indirect'
    equal "${lines[-1]}" 1
}

@test "a program whose library has TLS descriptors keeps its vector registers" {
    [[ $PROCESSOR == x86_64 ]] && dialect=gnu2 || dialect=desc
    build libtls.so -O2 "-mtls-dialect=$dialect" <<<'static __thread double row[600] = {2};
        double mix(double a, double b) { row[5]++; return a * row[0] - b; }'
    build app -ltls <<<'double mix(double, double); int main(void) { printf("%g\n", mix(8, 3)); }'
    ini '[context]' 'snapshot = auto' # a context, if it can have one
    run -0 berth run ./app
    equal "$output" "$(./app)"
    equal "$output" 13
}

@test "a shared library that needs a private one is warned of, with the line that mends it" {
    says libbase.so base base
    build libmid.so -lbase <<<''
    build libtop.so -lmid <<<''
    calls plugin.so base -ltop -lbase
    steps_host
    ini '[search]' 'share = libtop.so'
    # The second time, libtop.so is open already.
    run -0 ./steps berth open:./plugin.so close open:./plugin.so
    equal "$(grep -c "the shared libtop.so depends on libbase.so.*'share = libbase.so'" <<<"$output")" 2
    run -0 berth explain -e go ./plugin.so
    contains "$output" "'share = libbase.so'"
    ini '[search]' 'share = libtop.so' 'share = libbase.so'
    in_berth base open:./plugin.so call:go close
}

@test "a check sees [environment] and runs no constructor, not even a shared library's" {
    mkdir elsewhere
    build elsewhere/libf.so <<<'__attribute__((constructor)) static void c(void) { puts("made"); }'
    build app.so -Lelsewhere -lf <<<'int main(void) { return 0; }'
    ini '[environment]' 'LD_LIBRARY_PATH = elsewhere' '[search]' 'share = libf.so'
    build check -I"$BUILD/include" -L"$BUILD/lib" -lberth -Wl,-rpath,"$BUILD/lib" <<'END'
#include <berth.h>
int main(void) {
    berth_runtime *runtime; berth_context *context;
    berth_runtime_open(&(berth_runtime_options){sizeof(berth_runtime_options), .app_folder = "."}, &runtime);
    berth_context_open(runtime, NULL, &context);
    printf("checked %d\n", berth_context_check(context, "app", NULL));
    return berth_context_run(context, "app", NULL, NULL, NULL);
}
END
    run -0 ./check
    equal "$output" $'checked 0\nmade'
}

@test "a destructor that calls dlclose can still use its own dependencies" {
    local gone='__attribute__((destructor)) static void gone(void)'
    build libdep.so <<<"$gone { puts(\"~dep\"); }"
    build inner.so <<<"$gone { puts(\"~inner\"); }"
    build plugin.so -ldep <<<"static void *inner; void go(void) { inner = dlopen(\"./inner.so\", RTLD_NOW); }
        $gone { dlclose(inner); puts(\"~plugin\"); }"
    build app <<<'int main(void) { void *handle = dlopen("./plugin.so", RTLD_NOW);
        ((void (*)(void))dlsym(handle, "go"))(); dlclose(handle); puts("closed"); }'
    like_native '~plugin|~dep|~inner|closed' ./app
}

@test "threads that close plugins at once each end their own, before its dependency" {
    build libdep.so <<<'int alive = 1; __attribute__((destructor)) static void gone(void) { alive = 0; }'
    for i in 0 1 2 3; do
        build "$i.so" -ldep <<<'extern int alive; int *ended;
            __attribute__((destructor)) static void gone(void) { usleep(100); *ended = alive; }'
    done
    build app <<'END'
static void *churn(void *path) {
    for (int i = 0, ended = 0; i < 300; i++, ended = 0) {
        void *handle = dlopen(path, RTLD_NOW);
        *(int **)dlsym(handle, "ended") = &ended;
        if (dlclose(handle) || !ended) abort();
    }
    return NULL;
}
int main(void) {
    char *paths[] = {"./0.so", "./1.so", "./2.so", "./3.so"};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, churn, paths[i]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    puts("done");
}
END
    like_native 'done' ./app
}

@test "a closed module serves no later lookup, though its dependency stays open" {
    build libdep.so <<<'void go(void) { printf("%d %d\n", dlsym(RTLD_DEFAULT, "mine") != NULL,
        dlopen("./user.so", RTLD_NOW) != NULL); }'
    says plugin.so mine closed -ldep
    calls user.so mine
    build app <<<'int main(void) { void *plugin = dlopen("./plugin.so", RTLD_NOW), *dep = dlopen("libdep.so", RTLD_NOW);
        dlclose(plugin); ((void (*)(void))dlsym(dep, "go"))(); }'
    like_native '0 0' ./app
}

# bats test_tags=kernel
@test "a closed module that stays mapped forgets the unmapped ones that it has used" {
    build finder.so <<<'void go(void) { ((void (*)(void))dlsym(RTLD_DEFAULT, "found"))(); }
        void never(void) { signal(SIGUSR1, SIG_DFL); }'
    says found.so found found
    build libdep.so <<<''
    build app -ldep <<<'int main(void) {
        void *finder = dlopen("./finder.so", RTLD_NOW), *found = dlopen("./found.so", RTLD_NOW | RTLD_GLOBAL);
        ((void (*)(void))dlsym(finder, "go"))(); dlclose(finder); dlclose(found); }'
    like_native found ./app
    run -0 valgrind -q --error-exitcode=9 berth run --context ./app
}

@test "of the modules that define a unique symbol, only the first outlasts dlclose" {
    local source='inline int &count() { static int n; return n; } static int own;
        extern "C" void go() { printf("%d %d\n", ++count(), ++own); }'
    build a++.so <<<"$source"
    build b++.so <<<"$source"
    build app -lstdc++ <<<'int main(int argc, char **argv) { while (*++argv) { void *handle = dlopen(*argv, RTLD_NOW);
        ((void (*)(void))dlsym(handle, "go"))(); dlclose(handle); } }'
    like_native '1 1|2 1|3 1|4 2' ./app ./a++.so ./b++.so ./b++.so ./a++.so
}

@test "a module's own operator new gives way to that of a C++ host's runtime" {
    build host++.o <<<'extern "C" void use(int *(*make)()) { int *made = make(); printf("%d\n", *made); delete made; }'
    build own++.so <<<'void *operator new(size_t size) { return (char *)malloc(size + 32) + 32; }
        void operator delete(void *block) noexcept { free((char *)block - 32); }
        extern "C" int *make() { return new int(7); }'
    build other++.so -lmimalloc <<<'extern "C" int *make() { return new int(8); }'
    steps_host host++.o -lstdc++
    like_dlopen '7|8' open:./own++.so host:make close open:./other++.so host:make close
}

@test "a preloaded wrapper reaches the library that it wraps" {
    says libreal.so speak real
    build libwrap.so <<<'void speak(void) { puts("wrap"); ((void (*)(void))dlsym(RTLD_NEXT, "speak"))(); }'
    build app -lreal <<<'void speak(void); int main(void) { speak(); }'
    equal "$(LD_PRELOAD=$PWD/libwrap.so ./app)" $'wrap\nreal'
    ini '[context]' 'snapshot = auto' # a context, if it can have one
    equal "$(LD_PRELOAD=$PWD/libwrap.so berth run ./app)" $'wrap\nreal'
}

@test "a preloaded library overrides also if the host names it" {
    says libreal.so speak real
    says libfake.so speak fake
    calls plugin.so speak -lreal
    steps_host -lm -lfake
    LD_PRELOAD=$PWD/libfake.so like_dlopen fake open:./plugin.so call:go close
}

@test "dlsym gives the context's instance of a unique symbol" {
    local source='inline int shared; extern "C" int *own() { return &shared; }'
    build a++.so <<<"$source"
    build b++.so <<<"$source"
    build app <<<'int main(void) { void *a = dlopen("./a++.so", RTLD_NOW), *b = dlopen("./b++.so", RTLD_NOW);
        printf("%d\n", dlsym(a, "shared") == dlsym(b, "shared")); }'
    like_native 1 ./app
}

@test "a program that links an allocator may mix its functions with malloc and free" {
    build app -lmimalloc <<<'void *mi_malloc(size_t); void mi_free(void *);
        int main(void) { free(mi_malloc(9)); mi_free(malloc(9)); puts("mixed"); }'
    equal "$(./app)" mixed
    ini '[context]' 'snapshot = auto' # a context, if it can have one
    equal "$(berth run ./app)" mixed
}

@test "a shared library's unique symbol serves each module that defines it too" {
    local count='inline int &count() { static int n; return n; }'
    build libbase++.so <<<"$count int bump() { return ++count(); }"
    build a++.so -lbase++ <<<"$count"'extern "C" void go() { printf("%d\n", ++count()); }'
    build b++.so -lbase++ <<<"$count"'extern "C" void go() { printf("%d\n", ++count()); }'
    steps_host
    ini '[search]' 'share = libbase++.so' 'share = libstdc++.so.6'
    like_dlopen '1|2' open:./a++.so call:go open:./b++.so call:go
}

@test "among many global modules, a name binds to the first that has it" {
    build one.so <<<'int common = 1;'
    for i in {1..100}; do cp one.so "$i.so"; done
    build 40.so <<<'int rare = 40; __thread int local = 41;'
    build 70.so -Wl,--hash-style=sysv <<<'int rare = 70, old = 71;'
    build user.so <<<'extern int rare, old; extern __thread int local; int common = 2;
        void go(void) { printf("%d %d %d %d\n", common, rare, local, old); }'
    build app <<'END'
int main(void) {
    void *handles[101];
    char path[20];
    for (int i = 1; i <= 100; i++) { sprintf(path, "./%d.so", i); handles[i] = dlopen(path, RTLD_NOW | RTLD_GLOBAL); }
    void (*go)(void) = dlsym(dlopen("./user.so", RTLD_NOW), "go");
    for (int i = 1; i <= 100; i++) dlclose(handles[i]);
    go();
}
END
    like_native '1 40 41 71' ./app
}

@test "each ordinary context has its own getopt state and static results" {
    module user.so '#include <pwd.h>
        #include <time.h>
        static struct tm *fields; static struct passwd *user;
        static char *words[] = {"app", "-abc", "-d", NULL};
        void look_up(int day, int id) { fields = gmtime(&(time_t){day * 86400L}), user = getpwuid(id); }
        int found(void) { return fields->tm_yday * 10 + (int)user->pw_uid; }
        int next(void) { return getopt(3, words, "abcd") - 96; }'
    run -0 berth shell <<'END'
load a ./user.so
load b ./user.so
call a look_up:void 1 0
call b look_up:void 2 1
call a found
call b found
call a next
call a next
call b next
call a next
call a next
call b next
END
    equal "${lines[*]}" '10 21 1 2 1 3 4 2'
}
