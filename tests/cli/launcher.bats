#!/usr/bin/env bats
# A plain run of an executable is a real process, with the app's libraries, loaders and services.

# shellcheck disable=SC2016 # berth or an inner shell expands these

load common

# program OUTPUT CODE [FLAG...]
program() {
    mkdir -p "$(dirname "$1")"
    {
        printf '#include <%s.h>\n' berth_app dlfcn errno pthread signal stdio stdlib sys/wait unistd
        printf '%s\n' "$2"
    } | cc -D_GNU_SOURCE -I"$BUILD/include" -xc - -xnone -o "$1" "${@:3}"
}

# bin/tool prints 42 if it gets lib/libf.so.
bundle() {
    module lib/libf.so 'int f(void) { return 42; }'
    program bin/tool 'int f(void); int main(void) { printf("%d\n", f()); }' -Llib -lf
    ini '[search]' 'path = lib' "$@"
}

# ./opener NAME prints what the library's f() gives. It must see no child of berth's.
opener() {
    program opener 'static void on_child(int number) { _exit(9); }
        int main(int count, char **words) {
            signal(SIGCHLD, on_child);
            void *library = dlopen(words[1], RTLD_NOW);
            if (!library) return puts(dlerror()), 1;
            printf("%d\n", ((int (*)(void))dlsym(library, "f"))());
            return waitpid(-1, 0, __WALL | WNOHANG) != -1 || dup(0) != dup(1) - 1;
        }'
}

archive_loader() {
    example docs/loaders.md archive.c >loader.c
    shared_object archive.so loader.c
}

way_of() {
    local explained traced
    explained=$(berth explain --json "$@" | jq -r .route)
    traced=$(berth run --trace "$@" 2>&1 | sed -n 's/.* runs .. a \([a-z]*\), since.*/\1/p')
    echo "$explained $traced"
}

@test "an executable gets a context only when it needs one, and explain agrees" {
    program plain 'int main(void) { return 0; }'
    equal "$(way_of ./plain)" 'process process'
    for option in --context --contain --check-unload; do
        equal "$(way_of "$option" ./plain)" 'context context'
    done
    module libserved.so 'int served(void) { return !berth_service("app/1"); }'
    program served 'int served(void); int main(void) { return served(); }' -L. -lserved
    sleep 0.1 # so that the second time round they are known as checked
    equal "$(way_of ./served)$(way_of ./served)" 'context contextcontext context'
    ini '[context]' 'unload_timeout = 2s'
    equal "$(way_of ./plain)" 'context context'
    run -125 berth run --context --process ./plain
}

@test "an executable that is named as a library is a process too, and the reverse is not" {
    program tool.so 'int main(void) { return 0; }'
    module library 'int main(void) { return 0; }'
    sleep 0.1 # so that the second time round they are known as checked
    for _ in 1 2; do
        equal "$(way_of ./tool.so)" 'process process'
        berth run ./library
        contains "$(berth explain ./library)" 'it is a shared object'
    done
}

# bats test_tags=kernel
@test "a later dlopen gets a short name, source text, and what only a loader has" {
    bundle
    opener
    equal "$(berth run ./opener libf.so) $(berth run ./opener f)" '42 42'
    echo 'int f(void) { return 7; }' >seven.c
    equal "$(berth run ./opener ./seven.c) $(berth run ./opener seven.c)" '7 7'
    echo 'int f(void) { broken }' >broken.c
    run -1 berth run ./opener ./broken.c
    contains "$output" 'could not compile'
    archive_loader
    module store/libinner.so 'int g(void) { return 5; }'
    module store/libpacked.so 'int g(void); int f(void) { return g(); }' -Lstore -linner
    (cd store && ar rc ../libs.a ./*.so) && rm -r store
    ini '[loader packed]' 'module = archive.so' 'file = libs.a'
    equal "$(berth run ./opener libpacked.so)" 5
    run -1 berth run ./opener libnowhere.so
    contains "$output" 'libnowhere.so: cannot open shared object file'
}

@test "a later plugin gets berth's services" {
    opener
    module plugin.so 'int f(void) {
        const berth_app_service *app = berth_service("app/1");
        return atoi(app->property(app, "answer")); }'
    run berth run -D answer=17 ./opener ./plugin.so
    equal "$output" 17
}

@test "berth.ini is found above bin/, and a folder's programs by their names" {
    bundle
    ln -s bin/tool link
    mkdir ../elsewhere
    ln -s ../work/bin/tool ../elsewhere/tool
    equal "$(berth run bin/tool) $(berth run ./ tool) $(berth run ../elsewhere/tool)" '42 42 42'
    run -127 berth run ./ ls
    mv lib/libf.so bin
    equal "$(berth run bin/tool)" 42
    mv bin/libf.so lib
    chmod o+w .
    run -127 berth run bin/tool
    chmod o-w .
    ini '[app]' 'program = /bin/echo'
    equal "$(berth run ./ tool)" tool
}

@test "a program's argv[0], file and name lead to the file that berth chose" {
    program bin/ls 'int main(int count, char **words) {
        char name[99]; fgets(name, 99, fopen("/proc/self/comm", "r"));
        printf("%s %s %s", words[0], realpath("/proc/self/exe", 0), name); }'
    ini '[search]' 'path = bin'
    equal "$(berth run ls)" "$PWD/bin/ls $PWD/bin/ls ls"
    printf '#!/bin/sh\ncat /proc/$$/comm\n' >script
    chmod +x script
    equal "$(berth run ./script)" script
}

# bats test_tags=kernel
@test "with inherit the app's programs get its libraries however they start, and others do not" {
    bundle 'inherit = yes' '[environment]' 'MARK = ${MARK}x'
    export MARK=a
    program bin/app 'int f(void); int main(int count, char **words) {
        if (count == 1) return printf("%s %d %s\n", words[0], f(), getenv("MARK")) < 0;
        return *words[1] ? !!system(words[1]) : execl("/proc/self/exe", "again", NULL); }' -Llib -lf
    cp bin/tool ../foreign
    equal "$(berth run bin/app 'cd / && sh -c "$OLDPWD/bin/tool"')" 42
    equal "$(berth run bin/app '')" 'again 42 ax'
    equal "$(berth run --check-unload bin/app bin/tool)" 42
    run -1 berth run bin/app ../foreign
    contains "$output" 'libf.so: cannot open'
    ini '[search]' 'path = lib' 'inherit = maybe'
    run -125 berth run bin/tool
    contains "$output" 'inherit is yes or no'
}

# bats test_tags=kernel
@test "newest takes whichever copy has the newer versions" {
    echo 'V1 { global: f; };' >1.map
    (cat 1.map && echo 'V2 { global: g; } V1;') >2.map
    for version in 1 2; do
        module $version/libf.so "int f(void) { return $version; } int g;" -Wl,--version-script=$version.map
    done
    program tool 'int f(void); int main(void) { printf("%d\n", f()); }' -L1 -lf
    opener
    for pair in '1 2' '2 1'; do
        ini '[search]' "path = ${pair% *}" 'newest = libf.*'
        export LD_LIBRARY_PATH=$PWD/${pair#* }
        equal "$(berth run ./tool) $(berth run --context ./tool) $(berth run ./opener libf.so)" '2 2 2'
    done
    ini '[search]' 'path = 1'
    LD_LIBRARY_PATH=$PWD/2 run -0 berth run ./tool
    equal "$output" 1
}

@test "an app's newer libgcc_s is the one that its process gets" {
    echo 'GCC_99.0 { global: f; };' >map
    module lib/libgcc_s.so.1 'int f(void) { return 99; }' -Wl,-soname,libgcc_s.so.1,--version-script=map
    program tool 'int f(void); int main(void) { return f(); }' lib/libgcc_s.so.1
    run -99 berth run -L lib ./tool
    run -0 berth explain -L lib ./tool
}

# bats test_tags=kernel
@test "a loader's bytes can be libgomp, and a program" {
    archive_loader
    cp -L "$(cc -print-file-name=libgomp.so.1)" .
    cp /bin/cat show
    ar rc libs.a libgomp.so.1 show && rm libgomp.so.1 show
    ini '[loader packed]' 'module = archive.so' 'file = libs.a'
    module app.so 'int omp_get_num_procs(void); int main(void) { return !omp_get_num_procs(); }' -lgomp
    contains "$(berth run --trace ./app.so 2>&1)" 'packed: the archive'
    equal "$(berth run show /proc/self/comm)" show
}

# bats test_tags=kernel
@test "the smallest stacks and the user's tunables are as in a native start" {
    module lib/libf.so '__thread char big[3000] __attribute__((tls_model("initial-exec"))); int f(void) { return big[9]; }'
    program tool 'int f(void); static void *idle(void *p) { return p; }
        int main(void) {
            pthread_attr_t small; pthread_t thread;
            pthread_attr_init(&small); pthread_attr_setstacksize(&small, 16384);
            printf("%d %s\n", f() + pthread_create(&thread, &small, idle, 0), getenv("GLIBC_TUNABLES")); }' -Llib -lf
    GLIBC_TUNABLES=glibc.malloc.perturb=1 run -0 berth run -L lib ./tool
    equal "$output" '0 glibc.malloc.perturb=1'
}

@test "a library that goes missing or is damaged after a good run gets berth's explanation" {
    bundle
    sleep 0.1
    equal "$(berth run bin/tool) $(berth run bin/tool)" '42 42'
    truncate -s 30 "$XDG_CACHE_HOME"/berth/checked/*
    equal "$(berth run bin/tool)" 42
    truncate -s 5000 lib/libf.so
    run -126 berth run bin/tool
    contains "$output" 'libf.so' 'truncated'
    rm lib/libf.so
    run -127 berth run bin/tool
    contains "$output" 'libf.so, needed by'
}

@test "a conda environment that has been moved runs numpy and multiprocessing" {
    [[ ${BERTH_CONDA_PYTHON:-} ]] || skip 'BERTH_CONDA_PYTHON names no environment with numpy'
    cp -a --reflink=auto "$BERTH_CONDA_PYTHON" moved
    printf '[search]\npath = bin\npath = lib\ninherit = yes\n' >moved/berth.ini
    cat >job.py <<'END'
import multiprocessing, numpy, sys
def work(size):
    maps = open("/proc/self/maps").read()
    return int(numpy.ones((size, size)).dot(numpy.ones(size)).sum()), sys.argv[1] in maps
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(work, [10, 20]) == [(100, False), (400, False)]
    print(sys.executable)
END
    run -0 berth run moved/ python3 job.py "$BERTH_CONDA_PYTHON"
    equal "$output" "$PWD/moved/bin/python3"
}
