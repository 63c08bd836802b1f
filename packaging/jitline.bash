# Completion for jitline. Commands and options are read from --help, so they are never out of date.

_jitline() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
    local previous=${COMP_WORDS[COMP_CWORD - 1]} choices= i

    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return
        fi
    done

    if ((COMP_CWORD == 1)); then
        choices=$("$program" --help | sed -n 's/^  \([a-z-]*\) .*/\1/p')
    elif [[ $previous == -p || $previous == --pid || $command == perf-map ]]; then
        choices=$(cd /proc && echo [0-9]*)
    elif [[ $command == dump && $previous == --format ]]; then
        choices="text json"
    elif [[ $previous == --basis ]]; then
        choices="total rate"
    elif [[ $previous == --view || $previous == --format || $previous == --weight ]]; then
        choices=$("$program" report --help | sed -n "/^  $previous /,/^  -/s/^      \([a-z-]*\) .*/\1/p")
    elif [[ $word == -* ]]; then
        choices=$("$program" "$command" --help 2>/dev/null | grep -oE -- '--(\[no-\])?[a-z-]+' |
            sed 's/^--\[no-\]\(.*\)/--\1 --no-\1/')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

complete -o default -F _jitline jitline
