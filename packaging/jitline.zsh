#compdef jitline
# Commands and options are read from --help, so they are never out of date.

local program=$words[1] previous=$words[CURRENT-1] dashes=$words[(i)--]

if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
elif ((CURRENT == 2)); then
    local -a subcommands=(${(f)"$($program --help | sed -n 's/^  \([a-z-]*\)  */\1:/p')"})
    _describe command subcommands
elif [[ $previous == (-p|--pid) || $words[2] == perf-map ]]; then
    _pids
elif [[ $words[2] == dump && $previous == --format ]]; then
    compadd text json
elif [[ $previous == --basis ]]; then
    compadd total rate
elif [[ $previous == (--view|--format|--weight) ]]; then
    compadd -- $($program report --help | sed -n "/^  $previous /,/^  -/s/^      \([a-z-]*\) .*/\1/p")
elif [[ $PREFIX == -* ]]; then
    compadd -- $($program $words[2] --help 2>/dev/null | grep -oE -- '--(\[no-\])?[a-z-]+' |
        sed 's/^--\[no-\]\(.*\)/--\1 --no-\1/')
else
    _files
fi
