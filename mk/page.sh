#!/bin/sh
# Prints the browser report's page with its style and scripts inside it, and a policy that lets
# nothing else load or run. It stops before </body>, where the program adds the data.
#
#   page.sh PAGE STYLE SCRIPT...
#
# The scripts become one module: their imports are dropped, so each must follow those it imports.
set -eu
page=$1 style=$2
shift 2

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# Wraps standard input in a tag, in a file of that name, and prints what the policy knows it by.
inline() {
    cat >"$work/text"
    { printf '<%s>' "$1${2:-}" && cat "$work/text" && printf '</%s>\n' "$1"; } >"$work/$1"
    digest=$(sha256sum <"$work/text" | cut -c1-64 | tr a-f A-F | basenc --base16 --decode | base64)
    echo "'sha256-$digest'"
}

# Browsers take the digest after they have turned CRLF into LF.
style_source=$(tr -d '\r' <"$style" | inline style)
script_source=$(cat "$@" | tr -d '\r' | sed '/^import .*;$/d; /^import /,/;$/d' |
    inline script ' type="module"')

policy="default-src 'none'; script-src $script_source; style-src $style_source; img-src data:;"
policy="$policy base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"

sed -e "s|@POLICY@|$policy|" -e "/<!-- style -->/{r $work/style" -e 'd}' \
    -e "/<!-- script -->/{r $work/script" -e 'd}' -e '/^<\/body>/,$d' "$page"
