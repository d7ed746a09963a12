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
    build use.o <<<'extern int count; void use(void (*go)(void)) { count = 7; go(); }'
    steps_host use.o -lcount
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
    run -0 /lib64/ld-linux-x86-64.so.2 --preload "$PWD/libfake.so" ./steps berth open:./plugin.so call:go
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
    build app <<<'int main(void) {
        printf("%d\n", dlsym(dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD), "__vdso_time") != NULL);
        printf("%d\n", dlopen("libz.so.1", RTLD_GLOBAL) != NULL); puts(dlerror()); }'
    like_native '1|0|libz.so.1: invalid mode for dlopen(): Invalid argument' ./app
}

@test "without a snapshot, /proc/self/maps names a module's own file" {
    build plugin.so <<'END'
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
    run -0 berth run ./app
    equal "$output" "$PWD/plugin.so"
    ini '[context]' 'snapshot = no'
    steps_host
    like_dlopen "$PWD/plugin.so" open:./plugin.so call:go close
}

@test "a program whose library has TLS descriptors keeps its vector registers" {
    build libtls.so -O2 -mtls-dialect=gnu2 <<<'static __thread double row[600] = {2};
        double mix(double a, double b) { row[5]++; return a * row[0] - b; }'
    build app -ltls <<<'double mix(double, double); int main(void) { printf("%g\n", mix(8, 3)); }'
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
