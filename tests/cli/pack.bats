#!/usr/bin/env bats
# What berth pack takes, and that the result behaves as berth run did.
# shellcheck disable=SC2016,SC2154 # berth or an inner shell expands these; pack.bash sets $report

load pack

@test "sqlite3, jq and an app with a helper run in an empty root, as a file and as a folder" {
    needs_mounts
    pack sqlite3 --with-libc sqlite3
    equal "$(in_empty_root sqlite3 /sqlite3 :memory: 'select 6 * 7')" 42
    pack dist/ --with-libc jq
    equal "$(in_empty_root dist /dist/jq .a <<<'{"a": 42}')" 42
    shop '[environment]' 'TZ = UTC'
    pack out --with-libc shop/
    equal "$(in_empty_root out /out 'a b')" '1 2 a b'
}

@test "C++ with OpenMP runs in an empty root, as an executable and from source" {
    needs_mounts
    cat >sum.cpp <<'END'
#include <iostream>
#include <stdexcept>
int main() {
    long sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(3)
    for (int i = 0; i < 1000; i++) sum += i;
    try { throw std::runtime_error("thrown"); } catch (std::exception &e) { std::cout << e.what() << sum; }
}
END
    c++ -fopenmp sum.cpp -o sum
    pack out ./sum
    contains "$report" libgomp.so.1 libgcc_s.so.1 libstdc++.so.6
    lacks "$report" libc.so.6
    pack out --with-libc ./sum
    equal "$(in_empty_root out /out)" thrown499500
    ini '[loader source]' 'flags = -fopenmp'
    pack out --with-libc ./sum.cpp
    equal "$(in_empty_root out /out)" thrown499500
}

@test "a Python script with numpy, which starts its interpreter again, runs in an empty root" {
    needs_mounts
    cat >job <<'END'
#!/usr/bin/python3 -I
import numpy, subprocess, sys
print(numpy.linalg.solve(numpy.eye(2) * 2, [4, 6]), sys.argv[1:], flush=True)
subprocess.run([sys.executable, "-c", "import sqlite3; print('é'.encode('cp1252'))"], check=True)
END
    chmod +x job
    pack out --with-libc --include '/usr/lib/python3.*' --include /usr/lib/python3/dist-packages/numpy \
        --exclude tests --exclude 'config-3*' ./job
    equal "$(in_empty_root out /out x)" "[2. 3.] ['x']"$'\n'"b'\\xe9'"
}

@test "its glibc finds names, character sets and C.UTF-8, and no child gets any of it" {
    needs_mounts
    program probe 'int main(int argc, char **argv) {
        if (argc > 1) return execv(argv[1], argv + 1);
        char *in = "\xc6\xfc", out[8] = "", *at = out; size_t left = 2, room = 7;
        iconv(iconv_open("UTF-8", "EUC-JP"), &in, &left, &at, &room);
        printf("%s %s %d", out, setlocale(LC_ALL, "C.UTF-8"), getpwuid(0) != NULL); }'
    pack out --with-libc ./probe
    contains "$report" libnss_dns 'needs no glibc'
    equal "$(in_empty_root out /out)" '日 C.UTF-8 0'
    equal "$(./out)" '日 C.UTF-8 1'
    lacks "$(./out /bin/cat /proc/self/maps)" "$PACKS"
    lacks "$(./out /usr/bin/env | grep -v ^BERTH_)" "$PACKS"
}

@test "arguments, streams, descriptors, signals and the status are the program's own" {
    pack out bash
    pack with-libc --with-libc bash
    script='echo "$$ $# [$1] [$2]"; cat; echo e >&2; cd /proc/$$; echo fd/*; grep ^Sig[BI] /proc/self/status; cat comm; exit 7'
    for command in bash ./out ./out ./with-libc; do
        run -7 bash -c 'echo $$; exec "$@"' - "$command" -c "$script" name '' $'a\n b' <<<input
        equal "${lines[0]}" "${lines[1]%% *}"
        equal "${output#*[[]}" "${first:=${output#*[[]}}"
        run -143 "$command" -c 'kill $$'
    done
    pack env env
    equal "$(env -i A=1 XDG_CACHE_HOME="$XDG_CACHE_HOME" ./env | grep -v ^BERTH_PACK=)" \
        "$(env -i A=1 XDG_CACHE_HOME="$XDG_CACHE_HOME" "$BUILD/bin/berth" run /usr/bin/env)"
}

@test "a program at a fixed address, with an executable stack or much static TLS, or a static one" {
    module lib/libf.so '__thread char big[100000] __attribute__((tls_model("initial-exec"))); int f(void) { return ++big[9]; }'
    tool fixed -no-pie -Llib -lf
    program nested 'int f(void); int main(void) { int n = f(); int inner(void) { return n; } int (*volatile call)(void) = inner; printf("%d", call()); }' \
        -Llib -lf -Wl,-z,execstack
    program static 'int main(void) { printf("1"); }' -static
    for name in fixed nested static; do
        pack out -L lib "./$name"
        equal "$(./out)" 1
    done
}

@test "an app keeps its settings, commands and data, and none of the packer's or the user's" {
    shop '[environment]' 'GREETING = ${APP_NAME} ${word} ${WHO}' '[properties]' 'word = hello' '[commands]' \
        'help = bin/helper "a b" ${WHO}' 'show = cat ${APP_DIR}/data/text' 'greet = bin/greet first' 'late = bin/helper ${LATE}'
    mkdir shop/data shop/.git
    touch shop/.git/config
    echo text >shop/data/text
    printf '#!/bin/sh -e\necho "$GREETING$OWN" "$@"\n' >shop/bin/greet
    chmod +x shop/bin/greet
    mkdir -p "$XDG_CONFIG_HOME/berth"
    printf '[environment]\nOWN = own\n' >"$XDG_CONFIG_HOME/berth/berth.ini"
    WHO=packer pack out -D word=hi shop/
    WHO=packer pack one shop/ help
    lacks "$report" .git
    rm -r shop
    export WHO=user LATE=now
    equal "$(./out x)|$(./out help x)|$(./out show)|$(./out late)" '1 2 x|2 a b user x|text|2 now'
    equal "$(./out greet second)|$(./one show)" 'shop hi user first second|2 a b user show'
}

@test "source is packed compiled, and a shared object keeps its entry point and its services" {
    echo '#include <berth_app.h>
        #include <stdio.h>
        int main(void) { const berth_app_service *app = berth_service("app/1"); return puts(app->property(app, "word")) < 0; }' >hello.c
    pack out -D word=hi ./hello.c
    module other.so 'int begin(void) { return 9; }'
    pack other -e begin ./other.so
    rm hello.c other.so
    equal "$(PATH=/nowhere ./out)" hi
    run -9 ./other
}

# bats test_tags=kernel
@test "a program in a context, a contained one, and a plugin's services" {
    opener app/opener
    module app/plugin.so 'int f(void) { const berth_app_service *app = berth_service("app/1"); return atoi(app->property(app, "n")); }'
    printf '[app]\nprogram = opener\n[properties]\nn = 17\n' >app/berth.ini
    program crash 'int main(void) { return *(volatile int *)8; }'
    pack process --with-libc app/
    pack context --context app/
    pack contained --contain ./crash
    rm -r app crash
    equal "$(./process plugin)$(./context plugin)" '17 17 '
    run -139 ./contained
    contains "$output" 'has crashed with SIGSEGV'
}

@test "what a loader supplies is packed, without the loader" {
    example docs/loaders.md archive.c >loader.c
    shared_object archive.so loader.c
    library libf.so 3
    library liblate.so 4
    tool show -L. -lf
    opener opener
    ar rc libs.a libf.so liblate.so show && rm libf.so liblate.so show
    printf '[loader packed]\nmodule = archive.so\nfile = libs.a\n' >own.ini
    pack out -c own.ini show
    pack late -c own.ini --record ./opener liblate.so
    rm archive.so libs.a
    equal "$(./out x) $(./late liblate.so)" '3 x 4 '
}

@test "two programs keep their two libraries of one name" {
    library one/libf.so 1
    library two/libf.so 2
    tool app/first -Lone -lf -Wl,-rpath,"$PWD/one"
    tool app/second -Ltwo -lf -Wl,-rpath,"$PWD/two"
    pack out app/
    rm -r one two app
    equal "$(./out first) $(./out second)" '1 2'
}

# bats test_tags=kernel
@test "include takes files, folders and libraries, and exclude leaves them to the system" {
    library elsewhere/libnamed.so 1
    library elsewhere/libbelow.so 2
    module plugins/a.so 'int f(void); int g(void) { return f(); }' -Lelsewhere -lbelow
    opener app/opener
    echo 'int f(void) { return 3; }' >app/three.c
    touch app/notes.txt
    printf '%s\n' '[app]' 'program = opener' '[search]' 'path = ../elsewhere' 'path = ../plugins' '[pack]' \
        'include = ../plugins/*.so' 'include = three.c' 'exclude = *.txt' >app/berth.ini
    pack out --include libnamed.so app/
    lacks "$report" notes.txt
    pack less --exclude 'libb*' app/
    equal "$(grep libbelow <<<"$report" | xargs)" 'libbelow.so is left to the system'
    run -127 berth pack -o none --include 'nothing*' app/
    contains "$output" 'nothing* matches no file'
    mv elsewhere system && rm -r plugins app
    equal "$(PATH=/nowhere ./out libnamed.so a.so three.c)" '1 2 3 '
    run -1 ./less a.so
    equal "$(LD_LIBRARY_PATH=system ./less a.so)" '2 '
}

@test "what is included from beside the app stays beside it" {
    mkdir -p work/lib common
    echo one >work/lib/text
    echo two >common/text
    (cd work && shop '[pack]' 'include = ../lib' 'include = ../../common/*' '[commands]' \
        'show = cat ${APP_DIR}/../lib/text ${APP_DIR}/../../common/text')
    printf '#!/bin/sh\ncat "${0%%/*}/../common/text"\n' >work/script
    chmod +x work/script
    pack out work/shop/
    pack lone --include common work/script
    rm -r work common
    equal "$(./out) $(./out show | xargs) $(./lone)" '1 2 one two two'
}

@test "a script finds the programs that are included by name" {
    needs_mounts
    printf '#!/bin/sh\njq ".[]" | sort\n' >report
    chmod +x report
    pack out --with-libc --include jq --include sort ./report
    equal "$(in_empty_root out /out <<<'[2, 1]' | xargs)" '1 2'
    pack a:b/ --include jq env
    run -126 a:b/env printenv PATH
    contains "$output" 'a path without a colon'
    pack out --include jq ./report
    equal "$(./out <<<'[2, 1]' | xargs)" '1 2'
}

@test "data that is left behind, and a script that is tied to the app's path, get a notice" {
    program prefix/bin/tool 'int main(void) { return 0; }'
    mkdir -p prefix/share/tool-1.2
    run -0 berth pack -o out prefix/bin/tool
    contains "$output" 'share/tool-1.2 is not packed'
    run -0 berth pack -o out --include prefix/share prefix/bin/tool
    lacks "$output" 'is not packed'
    shop
    printf '#!%s\n' "$PWD/shop/bin/helper" >shop/bin/script
    chmod +x shop/bin/script
    run -0 berth pack -o out shop/
    contains "$output" 'shop/bin/script names an interpreter in'
    printf '[commands]\nscript = bin/script\n' >>shop/berth.ini
    run -0 berth pack -o out shop/
    lacks "$output" 'an interpreter'
    rm -r shop
    contains "$(./out script)" "2 $PACKS"
}

@test "exclude takes a folder's name with a slash, and a path through .. or a link" {
    shop '[pack]' 'include = ../extra' 'exclude = ../extra/secret' 'exclude = cache/'
    mkdir -p extra shop/data/cache
    touch extra/{secret,plain,more.key} shop/data/cache/old
    ln -s extra link
    pack out --exclude "$PWD/link/*.key" shop/
    contains "$report" extra/plain
    equal "$(grep -c 'secret\|cache/old\|more.key' <<<"$report" || true)" 0
}

@test "a graphics driver, and what only it needs, is left to the system unless it is included" {
    library system/libbelow.so 5
    module system/libGL.so.1 'int g(void); int f(void) { return 5; }' -Wl,-soname,libGL.so.1,--no-as-needed -Lsystem -lbelow
    tool draw system/libGL.so.1 -Wl,-rpath-link,system
    pack out -L system ./draw
    equal "$(grep 'libGL\|libbelow' <<<"$report" | xargs)" 'libGL.so.1 is left to the system'
    equal "$(LD_LIBRARY_PATH=system ./out)" 5
    pack out -L system --include libGL.so.1 ./draw
    rm -r system
    equal "$(./out)" 5
}

# bats test_tags=kernel
@test "newest chooses where the pack runs" {
    echo 'V1 { global: f; };' >1.map
    (cat 1.map && echo 'V2 { global: g; } V1;') >2.map
    module app/libf.so 'int f(void) { return 1; }' -Wl,--version-script=1.map
    module system/libf.so 'int f(void) { return 2; } int g;' -Wl,--version-script=2.map
    tool app/tool -Lapp -lf
    printf '[app]\nprogram = tool\n[search]\nnewest = libf.*\n' >app/berth.ini
    pack out app/
    equal "$(./out) $(LD_LIBRARY_PATH=$PWD/system ./out)" '1 2'
}

# bats test_tags=kernel
@test "--record adds what is opened by name and by path, in a process and in a context" {
    library elsewhere/libnamed.so 1
    library far/plugin.so 2
    opener bin/opener
    pack none -L elsewhere bin/opener
    pack process -L elsewhere --record --json bin/opener libnamed.so "$PWD/far/plugin.so"
    equal "$(jq '[.files[].path | select(endswith("plugin.so"))] | length' <<<"$report")" 1
    pack context -L elsewhere --record --context bin/opener libnamed.so
    rm -r elsewhere far
    run -1 ./none libnamed.so
    equal "$(./process libnamed.so "$PWD/far/plugin.so")$(./context libnamed.so)" '1 2 1 '
}

@test "--record works under the /proc of another PID namespace" {
    local isolated=(unshare --map-root-user --pid --fork)
    "${isolated[@]}" true || skip "this user cannot have a PID namespace"
    library elsewhere/libnamed.so 1
    opener bin/opener
    "${isolated[@]}" berth pack -o out -L elsewhere --record bin/opener libnamed.so
    rm -r elsewhere
    equal "$(./out libnamed.so)" '1 '
}

@test "the report has each file's place, size and source, and the oldest glibc" {
    library lib/libf.so 1
    program tool 'int f(void); int main(void) { return f(); }' -Llib -lf
    pack out -L lib --json ./tool
    equal "$(jq -c '.files[] | select(.path == "app/lib/libf.so") | [.size, .source]' <<<"$report")" \
        "[$(stat -c %s lib/libf.so),\"$PWD/lib/libf.so\"]"
    equal "$(jq -r .glibc <<<"$report")" "$(objdump -p tool | grep -o 'GLIBC_2\.[0-9.]*' | sort -V | sed -n '$s/GLIBC_//p')"
    equal "$(berth pack --list --json out)" "$(sed -E 's/"source": "[^"]*"/"source": null/' <<<"$report")"
}

@test "a pack is listed and unpacked without being run, and the folder can be moved anywhere" {
    shop '[commands]' 'help = bin/helper'
    name=$'a "b\'\nc: $d'
    echo text >"shop/$name"
    ln -s "$name" shop/link
    pack out shop/
    pack direct/ shop/
    contains "$(berth pack --list out)" 'app/a "b'\''\x0ac' 'needs glibc 2.'
    berth pack --unpack -o unpacked out
    [[ ! -e $PACKS ]]
    diff -r direct unpacked
    equal "$(berth pack --list --json direct | jq -S '.files |= sort')" "$(berth pack --list --json out | jq -S '.files |= sort')"
    equal "$(cat unpacked/shop.files/app/link)" text
    rm -r shop
    mv unpacked "$name"
    ln -s "$PWD/$name/shop" link
    equal "$("./$name/shop" x) $(./link help)" '1 2 x 2'
}

@test "links lead to packed files, or stay as they are with a notice" {
    shop
    echo outside >outside
    ln -s "$PWD/outside" shop/absolute
    ln -s ../outside shop/relative
    ln -s /usr shop/system
    ln -s nowhere shop/dangling
    ln -s .. shop/up
    mkfifo shop/pipe
    run -0 berth pack -o dist/ shop/
    contains "$output" 'the link shop/system stays' 'the link shop/up stays' 'leaving out shop/pipe'
    rm outside
    cd dist/shop.files/app
    equal "$(cat absolute relative | xargs) $(readlink system dangling | xargs)" 'outside outside /usr nowhere'
}

@test "an absolute link to a folder brings that if it is included" {
    shop
    mkdir models
    echo weights >models/one
    ln -s "$PWD/models" shop/models
    pack dist/ --include shop/models shop/
    rm -r models
    equal "$(cat dist/shop.files/app/models/one)" weights
}

@test "the same input gives the same bytes, wherever and whenever" {
    shop '[commands]' 'hello = hello.c'
    echo 'int main(void) { return 0; }' >shop/hello.c
    export SOURCE_DATE_EPOCH=1500000000
    pack first shop/
    mkdir elsewhere
    cp -r shop elsewhere/copy
    cd elsewhere/copy
    umask 077
    pack inside .
    pack inside .
    cmp inside ../../first
}

@test "a failure leaves what was there, and nothing else" {
    shop
    pack out shop/
    pack dist/ shop/
    pack dist/ shop/
    cp out before
    rm shop/lib/libg.so
    for name in out dist/ new; do
        run -127 berth pack -o $name shop/
        contains "$output" 'libg.so, needed by' 'no such file'
    done
    run -125 bash -c 'ulimit -f 20; berth pack -o out sqlite3'
    contains "$output" 'cannot write out: File too large'
    cmp out before
    equal "$(dist/shop)" '1 2'
    equal "$(find . -mindepth 1 -maxdepth 1 -printf '%P\n' | sort | xargs)" 'before dist out shop'
}

@test "the output never replaces its input, a folder of other things or a device" {
    shop
    run -125 berth pack -o shop shop/
    contains "$output" 'a folder has that name'
    run -125 berth pack -o shop/ sqlite3
    contains "$output" 'other things than a pack'
    run -125 berth pack -o shop/bin/helper shop/
    contains "$output" 'cannot be the output too'
    run -125 berth pack -o /dev/null sqlite3
    run -125 berth pack sqlite3 -o out
    run -125 berth pack -o out sqlite3 word
    contains "$output" 'only with --record'
    run -127 berth pack -o out nothing
}

@test "nor does it replace source text, a header, or the folder that an input lies in" {
    printf '#include "zero.h"\nint main(void) { return ZERO; }\n' >hello.c
    echo '#define ZERO 0' >zero.h
    for name in hello.c zero.h; do
        run -125 berth pack -o $name ./hello.c
        contains "$output" "$name is to be packed"
    done
    shop
    pack dist/ shop/
    run -125 berth pack -o dist/ dist/shop.files/app/
    contains "$output" 'cannot be in the output'
    run -125 berth pack -o dist/ --include dist/shop shop/
    equal "$(dist/shop)" '1 2'
}

@test "an earlier pack is not mistaken for the program of its name" {
    opener bin/opener
    library far/plugin.so 2
    PATH=$PWD/bin:$PATH
    pack opener opener
    cp opener first
    pack opener opener
    cmp opener first
    pack other --with-libc --record opener "$PWD/far/plugin.so"
    contains "$report" "from bin/opener" far/plugin.so
    run -125 berth pack -o again ./first
    contains "$output" 'is a pack already'
    shop
    mv first shop
    run -0 berth pack -o out shop/
    contains "$output" 'shop/first is a pack itself'
}

@test "a .NET program says which runtime it needs" {
    load dotnet
    need_dotnet
    rm app/berth.ini
    expected=$("$DOTNET_ROOT/dotnet" "$ASSEMBLIES/hello.dll")
    cp "$ASSEMBLIES"/hello.* app
    pack out app/hello.dll
    contains "$report" 'and the .NET runtime Microsoft.NETCore.App '
    rm -r app
    equal "$(./out)" "$expected"
    DOTNET_ROOT=$PWD run -126 ./out
    contains "$output" 'needs the .NET runtime Microsoft.NETCore.App '
}

@test "a .NET program brings the assemblies of its search path" {
    load dotnet
    need_dotnet
    rm app/berth.ini
    mkdir lib
    cp "$ASSEMBLIES/first/Greeting.dll" lib
    pack out -L lib -L absent app/probe.dll
    rm -r app lib
    equal "$(./out Greet)" 'first edition'
}

@test "modes are kept, and a pack that has nothing private may be read by all" {
    umask 022
    shop
    install -m 444 /dev/null shop/fixed
    install -m 664 /dev/null shop/common
    install -d -m 775 shop/team
    run -0 --separate-stderr berth pack -o dist/ shop/
    equal "$stderr" ''
    pack out shop/
    (umask 077 && ./out)
    modes() {
        find "$1" -printf '%P %m\n' | sort
    }
    equal "$(modes dist/shop.files/app)" "$(modes shop)"
    equal "$(modes "$PACKS"/*/app)" "$(modes shop)"
    equal "$(stat -c %a out dist | xargs)" '755 755'
}

@test "a pack with a private file is private, and names it" {
    umask 022
    for case in 'install -m 600 /dev/null shop/.env|shop/.env' 'install -m 640 /dev/null shop/team|shop/team' \
        'mkdir -m 700 shop/keys; touch shop/keys/one|shop/keys' \
        'install -m 600 /dev/null outside; ln -s ../outside shop/key|outside' \
        'mkdir -m 700 vault; touch vault/open; ln -s ../vault/open shop/key|vault' \
        'chmod 600 shop/lib/libf.so|shop/lib/libf.so'; do
        rm -rf shop dist unpacked
        shop
        eval "${case%|*}"
        for output_name in out dist/; do
            run -0 --separate-stderr berth pack -o $output_name shop/
            contains "$stderr" "berth: ${case#*|} is private" 'only you may read'
        done
        chmod 755 out
        berth pack --unpack -o unpacked out
        pack out shop/
        equal "$(stat -c %a out dist dist/shop.files unpacked | xargs) $(./out)" '700 700 700 700 1 2'
    done
    echo 'int main(void) { return 0; }' | install -m 600 /dev/stdin secret.c
    pack dist/ ./secret.c
    equal "$(stat -c %a dist dist/secret.files/app/secret.c | xargs)" '700 600'
}

@test "an exclude that is typed as a list, and so leaves nothing out, is refused" {
    for value in '*.log, *.key' '*.log *.key' 'keys\one.key' '$SECRETS/one.key'; do
        shop '[pack]' "exclude = $value"
        touch shop/one.key
        run -125 berth pack -o out shop/
        contains "$output" 'berth.ini:6: ' 'excludes nothing'
    done
    shop '[pack]' 'exclude = a,b' 'exclude = my notes.txt' 'exclude = *.tmp'
    touch shop/a,b
    pack out shop/
    lacks "$report" a,b
}

@test "a pack whose programs cannot be put into PATH says so, and runs none of the system's" {
    printf '#!/bin/sh\nsort\n' >script
    chmod +x script
    pack a:b/ --include sort ./script
    run -126 a:b/script
    contains "$output" 'without a colon'
}

@test "times are kept, up to SOURCE_DATE_EPOCH, and equal files are stored once" {
    shop
    mkdir shop/old
    head -c 1M /dev/urandom >shop/old/first
    cp shop/old/first shop/second
    cp shop/bin/helper shop/old/helper
    touch -d @1000000000 shop/old/first shop/old
    SOURCE_DATE_EPOCH=1200000000 pack out shop/
    (($(stat -c %s out) < 2000000))
    berth pack --unpack -o dist out
    cd dist/shop.files/app
    equal "$(stat -c %Y old old/first second | xargs) $(old/helper)" '1000000000 1000000000 1200000000 2'
    cmp old/first second
    SOURCE_DATE_EPOCH=noon run -125 berth pack -o out true
    contains "$output" "SOURCE_DATE_EPOCH is 'noon'"
}

@test "libraries that are left to the system are named, at a start too, and one pattern takes them" {
    library system/libGL.so.1 5
    library system/libdrm_none.so.2 6
    library system/libEGL_none.so.1 7
    tool draw -Wl,--no-as-needed system/lib*
    pack out -L system --json ./draw
    equal "$(jq -r '.system_libraries[]' <<<"$report" | LC_ALL=C sort | xargs)" 'libEGL_none.so.1 libGL.so.1 libdrm_none.so.2'
    contains "$(berth pack --list out)" 'libdrm_none.so.2 is left to the system'
    run -127 ./out
    contains "${lines[0]}" 'this system lacks' libdrm_none.so.2 libEGL_none.so.1
    pack out -L system --include 'lib*.so*' ./draw
    lacks "$report" 'left to the system'
    equal "$(./out)" "$(LD_LIBRARY_PATH=system ./draw)"
}

@test "a library's builds for newer processors are packed with its baseline" {
    only_on_x86_64 'no other processor has glibc-hwcaps folders'
    library lib/libf.so 1
    library lib/glibc-hwcaps/x86-64-v2/libf.so 2
    tool tool -Llib -lf -Wl,-rpath,"$PWD/lib"
    best=$(./tool)
    pack out ./tool
    rm -r lib
    equal "$(./out) $(GLIBC_TUNABLES=glibc.cpu.hwcaps=-SSE4_2 ./out)" "$best 1"
}

@test "dlmopen finds what is packed, with glibc and without" {
    library app/lib/libf.so 3
    program app/tool 'int main(void) {
        return ((int (*)(void))dlsym(dlmopen(LM_ID_NEWLM, "libf.so", RTLD_NOW), "f"))(); }'
    printf '[app]\nprogram = tool\n[search]\npath = lib\n' >app/berth.ini
    pack plain app/
    pack full --with-libc app/
    rm -r app
    run -3 ./plain
    run -3 ./full
}

@test "a loader that stays in the pack finds its own libraries" {
    library sdk/libengine.so.1 42
    module app/language.so '#include <berth_loader.h>
        int f(void);
        static berth_answer resolve(void *state, berth_request *request) {
            return strstr(request->name, ".text") ? request->claim(request, request->name, "text") : BERTH_DECLINED; }
        static berth_answer run(void *state, berth_launch *launch) { printf("%d", f()); return BERTH_FOUND; }
        const berth_loader berth_loader_module = {sizeof(berth_loader), .resolve = resolve, .run = run};' \
        sdk/libengine.so.1
    touch app/main.text
    printf '[app]\nprogram = ./main.text\n[loader language]\nmodule = language.so\n' >app/berth.ini
    LD_LIBRARY_PATH=$PWD/sdk pack out app/
    rm -r sdk
    equal "$(./out)" 42
}

@test "a program gets the name of the link that has led to its pack, and the pack's path" {
    program app/tool 'int main(int argc, char **argv) { printf("%s %s", basename(argv[0]), getenv("BERTH_PACK")); }'
    printf '[app]\nprogram = tool\n[environment]\nANY = thing\n' >app/berth.ini
    pack through app/
    rm app/berth.ini
    pack direct app/tool
    for name in direct through; do
        ln -sf $name other
        equal "$(./$name), $(./other)" "tool $PWD/$name, other $PWD/$name"
    done
}

@test "a pack without settings reads no berth.ini that lies among its files, or comes there later" {
    module open/tool.so 'int main(void) { return puts(getenv("STRAY") ?: "unset") < 0; }'
    pack before/ open/tool.so
    printf '[environment]\nSTRAY = set\n' | tee open/berth.ini >before/tool.files/app/berth.ini
    chmod o+w open
    pack out --include open/berth.ini open/tool.so
    contains "$report" app/berth.ini
    equal "$(./out) $(before/tool)" 'unset unset'
}

@test "a pack's help speaks to the person who runs it" {
    mkdir app
    ini '[commands]' 'yes = true' 'no = false'
    mv berth.ini app
    pack tools app/
    run -0 ./tools --help
    equal "$output" $'Usage: tools COMMAND [ARGUMENT...]\nThe commands are: yes, no'
    run -127 ./tools maybe
    equal "${lines[0]}" "tools: there is no command 'maybe'"
}

@test "a report that nobody reads leaves no work folder" {
    program tool 'int main(void) { return 0; }'
    mkfifo gone
    # shellcheck disable=SC2094 # the pipe has a reader only while it is opened for writing
    (exec 5<>gone >gone 5<&- && exec env --default-signal berth pack -o out/ ./tool) || true
    equal "$(find . -name '.berth-pack-*')" ''
}

@test "libraries may need each other in a long row" {
    local n
    cc -shared -o lib0.so -xc /dev/null -nostdlib
    for ((n = 1; n <= 600; n++)); do
        "$(cc -print-prog-name=ld)" -shared -o "lib$n.so" -L. "-l$((n - 1))"
    done
    program tool 'int main(void) { return 7; }' -Wl,--no-as-needed -L. -l{600..0}
    pack out -L . ./tool
    rm lib*.so
    run -7 ./out
}
