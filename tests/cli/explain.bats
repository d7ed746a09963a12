#!/usr/bin/env bats
# berth explain
# shellcheck disable=SC2154 # bats sets $stderr

load common

setup() {
    enter_sandbox
    local noisy='__attribute__((constructor)) static void in(void) { creat("ran", 0600); }'
    module lib/libdep.so "#include <fcntl.h>
        $noisy static void *pick(void) { creat(\"ran\", 0600); return in; }
        void dep(void) __attribute__((ifunc(\"pick\")));"
    module lib/libmid.so 'void dep(void); void mid(void) { dep(); }' -Llib -ldep
    module lib/libside.so 'void side(void) {}'
    module app.so 'void mid(void), side(void), dep(void); int app_main(void) { mid(); side(); dep(); return puts("") < 0; }' \
        -Llib -lmid -lside -ldep
    ini '[search]' 'path = lib'
}

@test "it shows the tree, with files, loaders, rules, sharing and the entry point" {
    mkdir first
    echo 'INPUT(other.so)' >first/libside.so
    run -0 berth explain -L first app
    equal "$(grep -vE 'no such file|libc.so|ld-linux' <<<"$output")" 'app => app.so  (private; path: search path)
  | runs in a context, since it is a shared object
  | entry point: app_main
  libmid.so => lib/libmid.so  (private; path: search path)
    libdep.so => lib/libdep.so  (private; path: search path)
  libside.so => lib/libside.so  (private; path: search path)
    | passed over: path  first/libside.so: a linker script, not an ELF file
  libdep.so => lib/libdep.so  (see above)'
    [[ $output =~ libc.so.6\ =\>\ [^\ ]+\ \ \(shared ]]
}

@test "it runs none of the program's code, even of a shared library" {
    berth explain app
    echo 'share = libdep.so' >>berth.ini
    contains "$(berth explain app)" 'lib/libdep.so  (shared'
    [ ! -e ran ]
    berth run app
    [ -e ran ]
}

@test "it lists everything that is missing" {
    rm lib/libdep.so lib/libside.so
    run -127 --separate-stderr berth explain app
    contains "$output" 'libdep.so => not found' 'libside.so => not found' 'lib/libside.so   no such file'
    run -127 --separate-stderr berth explain --json app
    equal "$(jq -c '[.. | objects | select(.problems and .problems != []) | .name] | sort' <<<"$output")" \
        '["libdep.so","libside.so"]'
}

@test "it lists undefined symbols and a missing entry point" {
    module lib/libside.so 'void one(void), two(void); void side(void) { one(); two(); }'
    run -126 berth explain app
    contains "$output" 'undefined symbol: one' 'undefined symbol: two'
    run -126 berth explain libmid.so
    contains "$output" 'no entry point'
}

@test "--json is valid and exact whatever the file names hold" {
    folder=$'q"uote\\ \n\t\e[31m ü \xff\xed\xa0\x80'
    mv lib "$folder"
    berth explain --json -L "$folder" app >out.json
    iconv -f UTF-8 -t UTF-16 out.json >/dev/null
    equal "$(jq -r '.dependencies[0].dependencies[0].path' out.json)" \
        "$PWD/"$'q"uote\\ \n\t\e[31m ü \xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd/libdep.so'
    equal "$(jq -c '[.entry, .route, .loader, .sharing, .dependencies[2].repeated]' out.json)" \
        '["app_main","context","path","private",true]'
    lacks "$(berth explain -L "$folder" app)" $'\e'
}

@test "colour is for terminals only, and not with NO_COLOR" {
    export TERM=xterm
    contains "$(script -qec 'berth explain app' /dev/null)" $'\e[32m'
    lacks "$(NO_COLOR=1 script -qec 'berth explain app' /dev/null)" $'\e'
    lacks "$(berth explain app)" $'\e'
}

@test "without an ini it finds the same files as ldd" {
    rm berth.ini
    folder=$(dirname "$(realpath "$(cc -print-file-name=libz.so)")")
    for file in "$folder"/lib{sqlite3.so.0,ssl.so.3,stdc++.so.6,gfortran.so.5,curl.so.4} \
        /usr/bin/{git,gdb,curl,perl,jq,man,ruby}; do
        expected=$(ldd "$file" | grep -oP '(^\t|=> )\K/\S+' | xargs realpath | sort -u)
        # A library has no entry point.
        [[ $file == /usr/bin/* ]] && code=0 || code=126
        run "-$code" --separate-stderr berth explain --json "$file"
        actual=$(jq -r '.dependencies | .. | objects | select(.sharing) | .path' <<<"$output" |
            xargs realpath | sort -u)
        contains "$expected" libc.so.6
        equal "$actual" "$expected"
    done
}
