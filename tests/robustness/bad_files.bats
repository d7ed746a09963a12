#!/usr/bin/env bats
# Files that cannot run, and the limits.

load ../cli/common

refuses() {
    run -126 berth run "$1"
    contains "$output" "${@:2}"
}

@test "a file that is not there gives 127" {
    run -127 berth run ./absent.so
    contains "$output" 'absent.so' 'no such file'
    run -127 berth run no/such/folder.so
    contains "$output" 'no/such/folder.so'
    touch file
    run -127 berth run file/below.so
    run -127 berth config ./absent
    contains "$output" 'cannot find ./absent'
    run -127 berth run absent
    contains "$output" ./absent.so ./libabsent.so 'not in PATH'
}

@test "empty, non-ELF, 32-bit, an object file, a folder and a pipe each say which" {
    module good.so 'int main(void) { return 0; }'
    : >empty.so
    refuses ./empty.so 'is empty'
    echo 'just some words' >text.so
    refuses ./text.so 'not an ELF file'
    cc -m32 -shared -nostdlib -xc - -o narrow.so <<<'int main(void) { return 0; }'
    refuses ./narrow.so '32-bit'
    cc -c -xc - -o part.o <<<'int main(void) { return 0; }'
    refuses ./part.o 'object file'
    mkdir folder.so
    refuses folder.so 'a folder'
    mkfifo pipe.so
    refuses ./pipe.so 'not a regular file'
}

@test "an unreadable file says so" {
    module secret.so 'int main(void) { return 0; }'
    chmod 000 secret.so
    run -126 as_plain_user ./berth run ./secret.so
    contains "$output" 'permission denied'
}

@test "a module cut short anywhere is refused as truncated" {
    module whole.so 'int main(void) { return 0; }' -s
    size=$(stat -c %s whole.so)
    for length in 4 20 63 64 200 700 4096 5000 $((size / 2)) $((size - 2100)) $((size - 1)); do
        head -c "$length" whole.so >cut.so
        refuses ./cut.so truncated
    done
}

@test "a file over the size limit is refused without being read" {
    module huge.so 'int main(void) { return 0; }'
    truncate -s 5G huge.so
    refuses ./huge.so 'limit of 4 GiB'
}

# copies TEMPLATE FIRST LAST: libNNNN.so for each number, with 0000 in the file made NNNN + 1.
copies() {
    perl -0777 -e 'my ($file, $first, $last) = @ARGV; open my $in, "<", $file; my $bytes = <$in>;
        for my $n ($first .. $last) { open my $out, ">", sprintf("lib%04d.so", $n);
            print $out $bytes =~ s/lib0000/sprintf("lib%04d", $n + 1)/ger }' "$@"
}

@test "dependencies may nest 256 deep, and no deeper" {
    module lib0000.so 'int end;'
    module link.so 'int main(void) { return 5; }' -L. -Wl,--no-as-needed -l0000
    copies link.so 1 299
    cp lib0000.so lib0300.so
    run -5 berth run --check-unload lib0045.so
    refuses lib0001.so 'deeper than the limit of 256'
}

@test "a context takes no more than 4096 modules" {
    module lib0000.so 'int end;'
    copies lib0000.so 1 4100
    for half in 0 1; do
        seq -f '-l%04g' $((half * 2050 + 1)) $((half * 2050 + 2050)) >names
        module "libhalf$half.so" 'int half;' -fuse-ld=lld -L. -Wl,--no-as-needed @names
    done
    module app.so 'int main(void) { return 0; }' -L. -Wl,--no-as-needed -lhalf0 -lhalf1
    refuses app 'limit of 4096 modules'
}
