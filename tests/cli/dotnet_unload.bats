# .NET programs unload, reload, and share one runtime.

load dotnet

setup() {
    enter_sandbox
    need_dotnet
}

teardown() {
    [[ -z ${watcher:-} ]] || kill_running "$watcher"
}

# in_one_process COMMAND...: see tests/fixtures/dotnet/host.c.
in_one_process() {
    host_program host dotnet/host.c
    run -0 ./host "$@" <<<'a line of input'
}

# is_held METHOD HOLDER
is_held() {
    printf '[context]\nunload_timeout = 100ms\n' >brief.ini
    run -125 berth run -c brief.ini -L lib --check-unload app/probe.dll "$1"
    contains "$output" "$2"
}

# each_unloads 'METHOD...'...: each is a run of tests/fixtures/dotnet/frameworks.cs that succeeds.
each_unloads() {
    local methods words
    cp "$ASSEMBLIES"/frameworks.* app
    for methods; do
        read -ra words <<<"$methods"
        same_as_dotnet app/frameworks.dll "${words[@]}"
        equal "${output##*$'\n'}" 'status 0'
    done
}

# start_watching METHOD
start_watching() {
    cp "$ASSEMBLIES/first/Greeting.dll" app
    berth run --watch app/probe.dll "$1" >log 2>&1 3>&- &
    watcher=$!
    eventually grep -q 'first edition' log
}

# replace FILE SOURCE
replace() {
    cp "$2" new
    mv new "$1"
}

@test "code is collectible where the unload matters, unless the key decides" {
    run -0 berth run app/probe.dll Collectible
    equal "$output" False
    run -0 berth run --check-unload app/probe.dll Collectible
    equal "$output" True
    in_one_process 'app/probe.dll Collectible'
    equal "$output" $'True\n0 left'
    printf '[loader dotnet]\ncollectible = yes\n' >key.ini
    run -0 berth run -c key.ini app/probe.dll Collectible
    equal "$output" True
    printf '[loader dotnet]\ncollectible = no\n' >key.ini
    run -125 berth run -c key.ini --check-unload app/probe.dll Collectible
    contains "$output" False 'loader dotnet: its assemblies, since collectible = no'
}

@test "a collectible single run ends as any other" {
    printf '[loader dotnet]\ncollectible = yes\n' >>app/berth.ini
    same_as_dotnet app/probe.dll Foreground
    same_as_dotnet app/probe.dll ExitHandlers
    run -134 berth run app/probe.dll Throw
    contains "$output" 'fatal True' 'out of order'
}

@test "subscriptions and the frameworks' caches do not hold a program" {
    both_ways '' app/probe.dll Subscribe
    both_ways '{"X":1,"Y":2}' app/probe.dll Json
}

@test "TypeDescriptor and validation let a program go" {
    each_unloads Properties Converter OwnConverter AddAttributes Binding Validation
}

@test "DispatchProxy, Reflection.Emit, Regex and DataTable let a program go" {
    each_unloads Proxy Emit Pattern Table
}

@test "dynamic and expression trees let a program go" {
    each_unloads Dynamic Mistake Expando Compile Interpret Query
}

@test "the serializers let a program go" {
    each_unloads Json Xml Contract ContractList JsonContract
}

@test "the frameworks work for the next run after their caches are cleared" {
    local methods=(Properties OwnConverter Validation Proxy Table Dynamic Interpret Json Xml
        Contract ContractList JsonContract)
    each_unloads "${methods[*]}"
    local once=${output%$'\n'*} command="app/frameworks.dll ${methods[*]}"
    in_one_process "$command" "$command" "$command"
    equal "$output" "$(lines_of "$once" "$once" "$once" '0 left')"
}

@test "an unload leaves what another run has told TypeDescriptor" {
    cp "$ASSEMBLIES"/frameworks.* app
    in_one_process '&app/frameworks.dll Outlast' 'app/frameworks.dll AwaitAdded Properties' \
        'app/frameworks.dll Release'
    contains "$output" $'kept\n0 left'
}

@test "XmlSerializer needs a root type of a collectible program's own" {
    each_unloads XmlArray
    local array=$output
    each_unloads XmlSubclass
    equal "$output" "$array"
    for method in XmlExtra XmlList; do
        outcome expected "$DOTNET_ROOT/dotnet" app/frameworks.dll "$method"
        outcome single berth run app/frameworks.dll "$method"
        diff expected.out single.out
        run -134 berth run --check-unload app/frameworks.dll "$method"
        contains "$output" 'NotSupportedException: A non-collectible assembly may not reference'
    done
    equal "$array" "$(<expected.out)"
}

@test "what a program registers with the process holds it until it is taken back" {
    printf '[context]\nunload_timeout = 100ms\n' >brief.ini
    for method in Listen Gauge Signal Provide; do
        each_unloads "$method Undo"
        run -125 berth run -c brief.ini --check-unload app/frameworks.dll "$method"
        contains "$output" 'an object or a handle that refers to its assemblies'
    done
}

@test "--check-unload names what holds a program" {
    shared_object lib/libtally.so dotnet/tally.c
    is_held Background "loader dotnet: the managed thread 'sleeper'"
    is_held Pin 'loader dotnet: an object or a handle that refers to its assemblies'
    is_held BlockFinalizer 'loader dotnet: a finalizer that has not returned'
    printf '[context]\nunload_timeout = 3s\n' >app/berth.ini
    run -125 berth run -L lib --check-unload app/probe.dll KeepTally
    contains "$output" libtally.so
}

@test "100 runs in one process have fresh statics and leave no context" {
    local commands=() expected=()
    for _ in {1..100}; do
        commands+=('app/probe.dll Census')
        expected+=('run 1, contexts 2') # the default context and its own
    done
    in_one_process "${commands[@]}"
    equal "$output" "$(lines_of "${expected[@]}" '0 left')"
}

@test "every run waits for its own threads and raises its own ProcessExit" {
    local commands=() expected=()
    for _ in {1..5}; do
        commands+=('app/probe.dll Foreground')
        expected+=('last thread' unloading 'exit 6' 'status 6')
    done
    in_one_process "${commands[@]}"
    equal "$output" "$(lines_of "${expected[@]}" '0 left')"
}

@test "every run has its own native libraries" {
    shared_object app/libtally.so dotnet/tally.c
    in_one_process 'app/probe.dll Tally' 'app/probe.dll Tally'
    equal "$output" $'tally 1 2\ntally 1 2\n0 left'
}

@test "a run inherits nothing of the one before" {
    cp -r app other
    runtime_config app/probe.dll '.configProperties = {"Shop.Name": "corner"}'
    cp "$ASSEMBLIES"/main_void.* "$ASSEMBLIES"/main_task.* app
    in_one_process 'app/probe.dll Property Shop.Name' 'other/probe.dll Property Shop.Name' \
        app/main_void.dll app/main_task.dll 'app/probe.dll Meddle' 'app/probe.dll Number' \
        'app/probe.dll Echo'
    equal "$output" \
        "$(lines_of corner unset void 'status 3' 'Task 0' 1.5 'a line of input' '0 left')"
    in_one_process 'app/probe.dll Arguments a' 'other/probe.dll Identity' \
        'other/probe.dll Arguments b'
    contains "$output" "entry $PWD/other/probe.dll" "base $PWD/other/" 'other/probe.dll|Arguments|b'
}

@test "the host survives an exception from Main, and a program that cannot start" {
    cp -r app future
    runtime_config future/probe.dll '.framework.version = "99.0.0"'
    in_one_process future/probe.dll 'app/probe.dll Throw' future/probe.dll 'app/probe.dll Status 5'
    contains "$output" 'You must install or update .NET' 'out of order' 'status 134' \
        'cannot use the .NET runtime that this process has started' $'status 5\n0 left'
}

@test "runs on two threads keep their statuses" {
    in_one_process '&app/probe.dll Meet 1' 'app/probe.dll Meet 2'
    equal "$(sort <<<"$output")" $'0 left\nstatus 1\nstatus 2'
}

@test "runs on two threads each have their own Environment.ExitCode" {
    cp "$ASSEMBLIES"/status.* app
    in_one_process '&app/status.dll 3' 'app/status.dll 0'
    equal "$(sort <<<"$output")" $'0 left\nsees 0\nsees 3\nstatus 3'
    rm began-* set-*
    in_one_process '&app/status.dll 3' 'app/status.dll 4'
    equal "$(sort <<<"$output")" $'0 left\nsees 3\nsees 4\nstatus 3\nstatus 4'
}

@test "a replaced file is read anew while an old run still has it" {
    cp "$ASSEMBLIES/first/Greeting.dll" app
    cp "$ASSEMBLIES/second/Greeting.dll" new
    touch -r app/Greeting.dll new
    in_one_process 'app/probe.dll GreetAndStay' 'mv new app/Greeting.dll' 'app/probe.dll Greet'
    equal "$output" $'first edition\nheld\nsecond edition\n1 left'
}

@test "--watch reloads a dependency and the program within the process" {
    start_watching Greet
    replace app/Greeting.dll "$ASSEMBLIES/second/Greeting.dll"
    eventually grep -q 'second edition' log
    replace app/probe.dll "$ASSEMBLIES/first/Greeting.dll"
    eventually grep -q 'has no entry point' log
    replace app/probe.dll "$ASSEMBLIES/hello.dll"
    eventually grep -qx hello log
    lacks "$(<log)" restarting
}

@test "--watch restarts the process for a program that does not end" {
    printf '[context]\nunload_timeout = 100ms\n' >app/berth.ini
    start_watching GreetForEver
    replace app/Greeting.dll "$ASSEMBLIES/second/Greeting.dll"
    eventually grep -q 'second edition' log
    contains "$(<log)" 'restarting the process'
}

@test "the shell loads a managed library, calls it, and keeps one of its objects" {
    cp "$ASSEMBLIES"/{part/Part,first/Greeting}.dll .
    run -0 berth shell <<'END'
load a ./Part.dll
call a twice 21
call a Part.Half:double 3.0
new a tab tally_new tally_free
unload a
drop tab
collect
END
    equal "$output" "$(lines_of 42 1.5 'a: unloading, held by' '  handle "object tab from tally_new"' 'a: gone')"
}
