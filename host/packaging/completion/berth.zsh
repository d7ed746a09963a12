#compdef berth

# The commands that `berth config ARGUMENT...` shows, with the line's own -c and -D. compadd
# quotes them.
_berth_commands() {
    local row section option value
    local -a names settings expl
    for option in -c --config -D --property; do
        for value in ${(0)opt_args[$option]}; do
            settings+=($option ${(Q)value/#\~\//$HOME/})
        done
    done
    for row in ${(f)"$(${(Q)program/#\~\//$HOME/} config --no-loaders $settings "$@" 2>/dev/null)"}; do
        if [[ $row == \[* ]]; then
            section=$row
        elif [[ $section == '[commands]' ]]; then
            names+=(${row%% *})
        fi
    done
    _wanted commands expl 'command of the app' compadd -a names
}

_berth_operand() {
    local target=${(Q)line[1]/#\~\//$HOME/} result=1
    if (( $#line == 1 )); then
        _berth_commands && result=0
    elif (( $#line == 2 )) && [[ -d $target && $target == (*/*|.|..) ]]; then
        _berth_commands -- $target && result=0
    fi
    _files || return result
}

_berth() {
    local program=$words[1] curcontext=$curcontext state state_descr
    local -a line subcommands specs
    local -A opt_args
    subcommands=(
        'run:run a program with the libraries of its app'
        'explain:show what would load, from where and why'
        'config:show the settings in force, and their origins'
        'shell:load, call, list and unload by hand'
        'pack:make one file or folder that runs elsewhere'
    )
    if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
        _describe subcommand subcommands
        return
    fi

    specs=('(- *)'{-h,--help}'[show a summary]' '(- *)--version[show the version]')
    if (( CURRENT > 2 )); then
        shift words
        (( CURRENT-- ))
        specs+=(
            '(-c --config)'{-c+,--config=}'[read this file instead of berth.ini]:file:_files'
            '*'{-L+,--lib=}'[search this folder first]:folder:_files -/'
            '(-e --entry)'{-e+,--entry=}'[the entry point of a shared object]:symbol: '
            '*'{-D+,--property=}'[set a property]:KEY=VALUE: '
            '--trace[show each phase and resolution with its time]'
        )
    fi
    case $words[1] in
    run)
        specs+=(
            '--watch[reload the program when its files change]'
        )
        ;|
    pack)
        specs+=(
            '(-o --output)'{-o+,--output=}'[the file to write, or FOLDER/]:output:_files'
            '--with-libc[bring glibc too]'
            '*--include=[also take these files, or this library]:pattern:_files'
            '*--exclude=[leave these to the system]:pattern:_files'
            '--record[run it once, and take what it opens]'
            '(--unpack)--list[show what a pack has]'
            '(--list)--unpack[write a pack to a folder]'
        )
        ;|
    run|explain) specs+=('(--process)--check-unload[verify the unload, or list what holds it up]') ;|
    run|explain|pack)
        specs+=(
            '(--process)--context[an executable in a context]'
            '(--process)--contain[give the program its own heap, and report a crash]'
            '(--process)--memory-limit[the same, with a limit]:size'
            '(--check-unload --context --contain)--process[an executable as a process of its own]'
            '(-)*:target:_berth_operand'
        )
        ;|
    explain|config|pack) specs+=('--json[print JSON]') ;|
    config) specs+=('--no-loaders[open no loader]' '(-)1:target:_files') ;;
    esac
    _arguments -0 -S -A '-*' $specs
}

_berth "$@"
