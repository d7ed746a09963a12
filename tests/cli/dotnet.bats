# .NET programs behave as under `dotnet`, and their errors are clear.
# shellcheck disable=SC2154 # bats sets stderr

load dotnet

setup() {
    enter_sandbox
    [[ $BATS_TEST_DESCRIPTION == 'without the loader'* ]] || need_dotnet
}

@test "without the loader, berth says what is missing" {
    [[ ! -e /usr/local/lib/berth/dotnet.so ]] || skip 'berth would find the installed loader'
    mkdir bin
    cp "$BUILD/bin/berth" bin
    printf 'MZ' >app.dll
    run -126 bin/berth run ./app.dll
    contains "$output" 'no loader for .NET programs' 'install a .NET SDK'
}

@test "Main may give void, int, Task or Task<int>" {
    cp "$ASSEMBLIES"/main_* app
    same_as_dotnet app/main_void.dll
    equal "$output" $'void\nstatus 3'
    same_as_dotnet app/main_int.dll
    equal "$output" $'int\nstatus 4'
    same_as_dotnet app/main_task.dll a b
    equal "$output" $'Task 2\nstatus 0'
    same_as_dotnet app/main_task_int.dll a
    equal "$output" $'Task<int> 1\nstatus 5'
}

@test "a program is refused a contained context, whose limit would not hold for it" {
    run -125 berth run --memory-limit 8M app/probe.dll Status 3
    contains "$output" 'in a contained context: it is not native'
}

@test "a status is cut to a byte" {
    same_as_dotnet app/probe.dll Status -2
    equal "$output" 'status 254'
}

@test "arguments arrive unchanged, in Main and in GetCommandLineArgs" {
    same_as_dotnet app/probe.dll Arguments '' 'a b' --roll-forward 'größe' '"'
    contains "$output" "$PWD/app/probe.dll|Arguments||a b|--roll-forward|größe|\""
}

@test "the entry assembly and the base directory are the program's, through a link too" {
    same_as_dotnet app/probe.dll Identity
    contains "$output" "entry $PWD/app/probe.dll" "base $PWD/app/" 'domain probe'
    mv app 'ä pp'
    ln -s 'ä pp/probe.dll' link.dll
    same_as_dotnet ./link.dll Identity
    contains "$output" "base $PWD/ä pp/"
}

@test "the standard streams are the process's" {
    same_as_dotnet app/probe.dll Echo
    equal "$(<expected.err)" 'a line of input'
}

@test "Environment.Exit ends the program from any thread, after its handlers" {
    for method in Exit ExitOnThread; do
        same_as_dotnet app/probe.dll "$method"
        equal "$output" $'unloading\nexit 7\nstatus 7'
    done
}

@test "ProcessExit sees the status and may change it" {
    same_as_dotnet app/probe.dll ExitHandlers
    equal "$output" $'unloading\nexit 8\nstatus 9'
}

@test "an unhandled exception is raised, printed and gives 134" {
    for method in Throw ThrowOnThread; do
        outcome expected "$DOTNET_ROOT/dotnet" app/probe.dll "$method"
        outcome single berth run app/probe.dll "$method"
        outcome collected berth run --check-unload app/probe.dll "$method"
        equal "$(<expected.out)" $'fatal True\nstatus 134'
        diff expected.out single.out
        diff expected.out collected.out
        diff expected.err single.err
        # Below its own code, a thread that berth follows has more frames.
        [[ $method == ThrowOnThread ]] || diff expected.err collected.err
        contains "$(<collected.err)" 'InvalidOperationException: out of order' 'at Probe.Throw()'
    done
}

@test "foreground threads end before ProcessExit" {
    same_as_dotnet app/probe.dll Foreground
    equal "$output" $'last thread\nunloading\nexit 6\nstatus 6'
}

@test "background threads are not waited for" {
    printf '[loader dotnet]\ncollectible = yes\n' >collectible.ini
    for method in Background Demoted; do
        run -0 berth run app/probe.dll "$method"
        run -0 berth run -c collectible.ini app/probe.dll "$method"
    done
}

@test "runtimeconfig.json's properties and [environment] reach the program" {
    runtime_config app/probe.dll '.configProperties = {"Shop.Name": "corner"}'
    same_as_dotnet app/probe.dll Property Shop.Name
    equal "$output" $'corner\nstatus 0'
    printf '[environment]\nSHOP = open\n' >>app/berth.ini
    both_ways open app/probe.dll Variable SHOP
}

@test "deps.json chooses the assembly, the satellite and the native library" {
    cp "$FIXTURES/dotnet/assets.deps.json" app/probe.deps.json
    cp -r "$ASSEMBLIES/first/Greeting.dll" "$ASSEMBLIES/de" app
    install -D "$ASSEMBLIES/second/Greeting.dll" app/runtimes/unix/lib/Greeting.dll
    shared_object app/runtimes/linux-x64/native/libtally.so dotnet/tally.c
    same_as_dotnet app/probe.dll Greet
    equal "$output" $'second edition\nstatus 0'
    same_as_dotnet app/probe.dll Satellite
    equal "$output" $'Guten Tag\nstatus 0'
    same_as_dotnet app/probe.dll Tally
    equal "$output" $'tally 1 2\nstatus 0'
}

@test "without deps.json the program's folder serves, ahead of the search path" {
    cp "$ASSEMBLIES/first/Greeting.dll" app
    printf '[search]\npath = %s\n' "$ASSEMBLIES/second" >>app/berth.ini
    same_as_dotnet app/probe.dll Greet
    equal "$output" $'first edition\nstatus 0'
    same_as_dotnet app/probe.dll Libc
    equal "$output" $'12\nstatus 0'
}

@test "the SDK's compiler writes the same bytes" {
    local compilers=("$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll)
    local words=("${compilers[-1]}" -nologo -noconfig -deterministic "@$ASSEMBLIES/references.rsp"
        "$FIXTURES/dotnet/cycle.cs")
    mkdir expected single collectible
    printf '[loader dotnet]\ncollectible = yes\n' >collectible.ini
    "$DOTNET_ROOT/dotnet" "${words[@]}" -out:expected/cycle.dll
    berth run "${words[@]}" -out:single/cycle.dll
    berth run -c collectible.ini "${words[@]}" -out:collectible/cycle.dll
    cmp expected/cycle.dll single/cycle.dll
    cmp expected/cycle.dll collectible/cycle.dll
}

@test "a dependency and its satellite may lie in a search path only" {
    mkdir lib
    cp -r "$ASSEMBLIES/first/Greeting.dll" "$ASSEMBLIES/de" lib
    both_ways 'first edition' -L lib app/probe.dll Greet
    both_ways 'Guten Tag' -L lib app/probe.dll Satellite
    cp "$FIXTURES/dotnet/assets.deps.json" app/probe.deps.json
    printf '[search]\npath = ../lib\n' >>app/berth.ini
    both_ways 'first edition' app/probe.dll Greet
}

@test "a P/Invoke library and its own dependency may lie in search paths only" {
    shared_object steps/libstep.so dotnet/step.c
    shared_object lib/libtally.so dotnet/tally.c -DSTEP_ELSEWHERE -Lsteps -lstep
    both_ways 'tally 10 20' -L lib -L steps app/probe.dll Tally
}

@test "only in a single run does a library of the system's come before the search path" {
    shared_object system/libtally.so dotnet/tally.c
    shared_object lib/libtally.so dotnet/tally.c -DSTEP_ELSEWHERE "$FIXTURES/dotnet/step.c"
    run -0 env LD_LIBRARY_PATH=system berth run -L lib app/probe.dll Tally
    equal "$output" 'tally 1 2'
    run -0 env LD_LIBRARY_PATH=system berth run -L lib --check-unload app/probe.dll Tally
    equal "$output" 'tally 10 20'
}

@test "a program may free a library that it has loaded" {
    shared_object lib/libtally.so dotnet/tally.c
    both_ways $'tally 1 2\ntally 3 4' -L lib app/probe.dll FreeTally
}

@test "a custom loader may serve both kinds from bytes" {
    shared_object app/blobs.so dotnet/blobs.c
    shared_object blobs/libtally.so.blob dotnet/tally.c
    cp "$ASSEMBLIES/second/Greeting.dll" blobs/Greeting.dll.blob
    printf '[loader blobs]\nmodule = blobs.so\n' >>app/berth.ini
    both_ways 'second edition' app/probe.dll Greet
    both_ways 'tally 1 2' app/probe.dll Tally
    echo rubbish >blobs/Greeting.dll.blob
    both_fail 134 app/probe.dll Greet BadImageFormatException Greeting
}

@test "a program is found by name, as a command, and by explain" {
    run -0 berth run -L app probe.dll Status 0
    printf '[commands]\nfive = probe.dll Status 5\n' >>app/berth.ini
    run -5 berth run app/ five
    run -0 berth explain app/probe.dll
    contains "$output" 'the loader dotnet has claimed it'
}

@test "the installed tree works wherever it lies" {
    mkdir -p 'else where/lib'
    cp -r "$BUILD/bin" 'else where'
    cp -r "$BUILD/lib/berth" 'else where/lib'
    run -5 'else where/bin/berth' run app/probe.dll Status 5
    rm 'else where/lib/berth/Berth.Shim.dll'
    run -126 'else where/bin/berth' run app/probe.dll Status 5
    contains "$output" "cannot read the loader's shim" 'else where/lib/berth/Berth.Shim.dll'
}

@test "the runtime is found through the key root, DOTNET_ROOT or PATH" {
    mkdir bin
    ln -s "$DOTNET_ROOT/dotnet" bin
    run -5 env -u DOTNET_ROOT PATH="$PWD/bin:$PATH" berth run app/probe.dll Status 5
    printf '[loader dotnet]\nroot = %s\n' "$DOTNET_ROOT" >>app/berth.ini
    run -5 env DOTNET_ROOT=/nowhere berth run app/probe.dll Status 5
}

@test "the newest hostfxr is taken, and a release before its previews" {
    for version in 9.0.9 10.0.2 10.0.10-rc.1 10.0.10; do
        install -D /dev/null "root/host/fxr/$version/libhostfxr.so"
    done
    mkdir root/host/fxr/11.0.0
    run -126 env DOTNET_ROOT=root berth run app/probe.dll
    contains "$output" "cannot use .NET's hosting library" 'fxr/10.0.10/libhostfxr.so'
}

@test "error: no runtime" {
    export DOTNET_ROOT=$PWD/app
    both_fail 126 app/probe.dll Status "no .NET runtime: DOTNET_ROOT is $PWD/app"
}

@test "error: a framework that is not installed, in hostfxr's words" {
    runtime_config app/probe.dll '.framework.version = "99.0.0"'
    both_fail 126 app/probe.dll Status 'berth: cannot run app/probe.dll' \
        'You must install or update .NET' "version '99.0.0'"
}

@test "error: runtimeconfig.json is missing, or it or deps.json is damaged" {
    echo '{' >app/probe.deps.json
    both_fail 126 app/probe.dll Status 'JSON parsing exception' probe.deps.json
    rm app/probe.deps.json
    echo '{' >app/probe.runtimeconfig.json
    both_fail 126 app/probe.dll Status 'JSON parsing exception' probe.runtimeconfig.json
    rm app/probe.runtimeconfig.json
    both_fail 126 app/probe.dll Status 'probe.runtimeconfig.json, which names its framework'
}

@test "error: no entry point, no assembly, no file" {
    cp "$ASSEMBLIES/first/Greeting.dll" app
    both_fail 126 app/Greeting.dll Main 'Greeting.dll has no entry point'
    echo text >app/text.dll
    both_fail 126 app/text.dll Main 'text.dll is not a .NET assembly'
    both_fail 127 app/absent.dll Main 'absent.dll' 'no such file'
}

@test "error: an assembly that is cut anywhere" {
    local size
    size=$(stat -c %s app/probe.dll)
    for length in 2 63 130 300 400 600 $((size / 2)) $((size - 1)); do
        head -c "$length" "$ASSEMBLIES/probe.dll" >app/probe.dll
        both_fail 126 app/probe.dll Status 'probe.dll is cut short or damaged'
    done
}

@test "error: an assembly whose metadata is damaged" {
    LC_ALL=C sed 's/BSJB/XXXX/' "$ASSEMBLIES/probe.dll" >app/probe.dll
    run -126 berth run --check-unload app/probe.dll Status
    contains "$output" 'berth: cannot run app/probe.dll'
    run -134 berth run app/probe.dll Status
    contains "$output" BadImageFormatException
}

@test "error: a missing assembly or library, with every place that was tried" {
    printf '[search]\npath = ../lib\n' >>app/berth.ini
    mkdir lib
    both_fail 134 app/probe.dll Greet 'berth: cannot load Greeting.dll' lib/Greeting.dll \
        'add its folder with -L' FileNotFoundException
    both_fail 134 app/probe.dll Tally 'berth: cannot load tally' lib/libtally.so \
        DllNotFoundException
    both_ways 'no greeting' app/probe.dll GreetIfPossible
}

@test "error: a bad key" {
    printf '[loader dotnet]\ncollectible = maybe\n' >bad.ini
    run -125 berth run -c bad.ini app/probe.dll
    contains "$output" 'bad.ini:1' "collectible must be yes, no or auto, not 'maybe'"
}
