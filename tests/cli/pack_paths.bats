#!/usr/bin/env bats
# Packs of programs that have paths compiled in: the mirror, and what --record takes.
# shellcheck disable=SC2016,SC2154 # an inner shell expands these; pack.bash and bats set those

load pack

# prober: tree/bin/probe takes pairs of a verb and a path, and prints what comes of each.
prober() {
    mkdir -p tree/bin tree/share/probe/sub
    cc -D_GNU_SOURCE -o tree/bin/probe "$FIXTURES/pack_probe.c"
    DATA=$PWD/tree/share/probe
    echo packed >"$DATA/text"
    echo other >"$DATA/sub/other"
}

# probes EXPECTED WORD...: with | between the lines.
probes() {
    run -0 ./out "${@:2}"
    equal "${output//$'\n'/|}" "$1"
}

@test "a packed file wins, and the rest is the system's, with glibc and without" {
    local option
    for option in --with-libc --process; do
        prober
        pack out "$option" --include "$DATA" tree/bin/probe
        echo changed >"$DATA/text"
        echo new >"$DATA/new"
        probes 'packed|new|ENOENT|sub text' read "$DATA/text" read "$DATA/new" read "$DATA/none" list "$DATA"
        probes 'bin share' list "$PWD/tree"
        rm -r tree
        probes "packed|$DATA/sub/other|2" read "$DATA/sub/../text" real "$DATA/sub/./other" glob "$DATA/*"
    done
}

@test "relative paths, .. and bad pointers act as on the system" {
    prober
    pack out --include "$DATA" tree/bin/probe
    rm -r "$DATA"
    echo beside >tree/share/beside
    probes 'beside|packed' read "$DATA/../beside" read tree/share/probe/text
    probes "ok|$DATA/sub|other|packed|beside" enter "$DATA/sub" here - read other read ../text read ../../beside
    probes 'ENOENT|ENOENT|EFAULT|EFAULT' read "$DATA/none/../text" read /../lib/berth/audit.so bad 0 bad 4096
}

@test "no write lands in the pack" {
    prober
    pack out/ --include "$DATA" tree/bin/probe
    cp -a out before
    run -0 out/probe write "$DATA/text" write "$DATA/new" remove "$DATA/sub/other" write-in "$DATA"
    equal "${lines[*]}" 'ok ok ok EROFS'
    equal "$(cat "$DATA"/{text,new} | xargs)" 'written written'
    rm -r tree
    run -0 out/probe enter "$DATA" write text write new remove text
    equal "${lines[*]}" 'ok ENOENT ENOENT ENOENT'
    diff -r out before
}

@test "packed children and scripts see the pack, and the system's programs see the system" {
    prober
    printf '#!%s read\n' "$PWD/tree/bin/probe" >"$DATA/script"
    chmod +x "$DATA/script"
    pack out --include "$PWD/tree" tree/bin/probe
    echo changed >"$DATA/text"
    probes changed run /bin/cat "$DATA/text"
    rm -r tree
    probes packed run "$PWD/tree/bin/probe" read "$DATA/text"
    probes "#!$PWD/tree/bin/probe read|packed" run "$DATA/script" read "$DATA/text"
}

@test "a program in a context is led there too, and one that needs no redirection is not touched" {
    prober
    pack out --context --include "$DATA" tree/bin/probe
    pack plain --record sqlite3 -version
    rm -r tree
    ./plain -version
    [[ ! -e $XDG_CACHE_HOME/berth/sites ]]
    probes packed read "$DATA/text"
    for file in "$XDG_CACHE_HOME"/berth/sites/*; do
        chmod +w "$file"
        printf damage | dd of="$file" bs=1 seek=20 conv=notrunc status=none
    done
    probes packed read "$DATA/text"
}

# bats test_tags=kernel
@test "--record takes data by whole folders, and never what is the user's or the machine's" {
    prober
    echo secret >"$DATA/key"
    chmod 600 "$DATA/key"
    echo mine >notes
    echo given >"$DATA/input"
    printf 'read %s\n' "$DATA/text" "$PWD/notes" /etc/passwd >steps
    echo "write $DATA/log" >>steps
    run -0 --separate-stderr berth pack -o out --json --record tree/bin/probe read "$DATA/input" follow steps
    equal "$(jq -r '.files[].path' <<<"$output" | grep -v '^lib/' | sed 's,.*/,,' | sort | xargs)" \
        "$({ echo other probe text; find / -maxdepth 1 -type l -regex '/\(s?bin\|lib\|lib64\)' -printf '%f\n'; } | xargs -n1 | sort | xargs)"
    equal "$(jq -r '.left_out[].path' <<<"$output" | sed 's,.*/,,' | sort | xargs)" 'input key log notes passwd steps'
    contains "$stderr" 'left out /etc/passwd' 'key, which is private' 'log, which is written by the run'
    rm -r tree
    probes other read "$DATA/sub/other"
}

# bats test_tags=kernel
@test "--record sees openat2, a folder that is called berth, and an exec on a second thread" {
    mkdir berth && cd berth
    prober
    echo "open2 $DATA/text" >steps
    program tree/bin/first '#include <pthread.h>
        static void *start(void *words) { execv(*(char **)words, words); exit(1); }
        int main(int argc, char **argv) {
            pthread_t thread;
            char *words[] = {PROBE, argv[1], argv[2], NULL};
            pthread_create(&thread, NULL, start, words);
            pause(); }' -DPROBE="\"$PWD/tree/bin/probe\""
    pack out --record tree/bin/first follow steps
    rm -r tree
    probes ok follow steps
}

# bats test_tags=kernel
@test "--record says so where ptrace is forbidden, and still sees dlopen" {
    library elsewhere/libnamed.so 1
    opener bin/opener
    run -0 strace -f -o /dev/null berth pack -o out -L elsewhere --record bin/opener libnamed.so
    contains "$output" 'ptrace is forbidden'
    rm -r elsewhere
    equal "$(./out libnamed.so)" '1 '
}

# bats test_tags=kernel
@test "perl runs in an empty root after one command, with a module that the run did not load" {
    needs_mounts
    pack out --with-libc --record perl -Mstrict -e 1
    equal "$(in_empty_root out /out -MList::Util=sum -MData::Dumper -e 'print sum(1 .. 6), Dumper(2)')" '21$VAR1 = 2;'
}

# bats test_tags=kernel
@test "so does ruby" {
    needs_mounts
    pack out --with-libc --record ruby -e 1
    equal "$(in_empty_root out /out -rjson -rset -e 'puts Set[1, 2].to_a.to_json')" '[1,2]'
}

# bats test_tags=kernel
@test "so does git, with a local clone" {
    local git=(git -c user.name=test -c user.email=test@example.org)
    needs_mounts
    git init -q a && echo words >a/file && git -C a add file && "${git[@]}" -C a commit -qm first
    mkdir both
    run -0 berth pack --with-libc --record -o both/git git clone a b
    equal "$(grep -c "$PWD\|etc/passwd" <<<"$(berth pack --list both/git)" || true)" 0
    mv a both
    equal "$(in_empty_root both /both/git -c 'alias.all=!git clone -q /both/a /tmp/c && git -C /tmp/c gc -q &&
        git -C /tmp/c grep -h .' all)" words
}

# bats test_tags=kernel
@test "so does a virtual environment with numpy" {
    needs_mounts
    /usr/bin/python3 -m venv --without-pip venv
    cp -r /usr/lib/python3/dist-packages/numpy venv/lib/python3.*/site-packages
    pack out --with-libc --record --exclude test --exclude tests venv/bin/python -c 'import numpy'
    rm -r venv
    equal "$(in_empty_root out /out -c 'import fractions, numpy.linalg, sqlite3, sys
print(round(numpy.linalg.det(numpy.eye(3) * 2)), sys.prefix != sys.base_prefix)')" '8 True'
}

@test "so does java" {
    [[ ! ${BERTH_EMULATED:-} ]] || skip 'the emulated system has no Java'
    needs_mounts
    mkdir both
    echo 'class Sum { public static void main(String[] words) throws Exception {
        System.out.println(java.security.MessageDigest.getInstance("SHA-256").digest().length); } }' >both/Sum.java
    run -0 berth pack --with-libc --record -o both/java java -version
    equal "$(in_empty_root both /both/java /both/Sum.java)" 32
}
