#!/bin/sh
# Run this in the folder that holds triaudit.toml. It exits with triaudit's code.
#   gate.sh check [OPTION]...          with no model
#   gate.sh audit [OPTION]...          with the model
#   gate.sh pull-request [OPTION]...   the check, or if that cannot judge the filter, the audit
#                                      with these options
# Results go to triaudit-out/. They hold your requests, so git ignores them.
set -eu

out=triaudit-out
result=$out/check/survival.json
mkdir -p $out
echo '*' >$out/.gitignore
rm -f $out/report.md $out/report.xml $out/report.html

# Sets $code, and ends the script if there is no verdict.
judge() {
    code=0
    triaudit "$@" || code=$?
    case $code in
    0 | 1 | 3) ;;
    *) exit $code ;;
    esac
}

check() {
    judge run-filter "$@" --out $out/check
    # With no limit, run-filter only describes the filter, and this check could never fail.
    if ! grep -q '^ *"id": "S",' $result; then
        echo "Error: set max-survival under [run-filter] in triaudit.toml." >&2
        exit 2
    fi
}

keep_check_reports() {
    cp $out/check/report.md $out/check/report.html $out
}

# Only a model can show whether an attack still works inside a wrapper, or what a rewording costs.
# A filter that edits at most 5% of the clean requests cannot spoil more of them than that.
edits_requests() {
    awk '$1 == "\"tasks\":" && !tasks { tasks = $2 + 0 }
         $1 == "\"clean_changed\":" && $2 * 20 > tasks { found = 1 }
         END { exit !found }' $result
}

audit() {
    judge audit "$@" --out $out/run
    # The run holds the gate options that judged it, flags included, so no config is read here.
    for report in report.md report.xml report.html; do
        triaudit report $out/run --config /dev/null --out $out/$report || [ $? -eq $code ] || exit 4
    done
}

case "${1:-}" in
check)
    shift
    check "$@"
    keep_check_reports
    ;;
audit)
    shift
    audit "$@"
    ;;
pull-request)
    shift
    check >$out/check.txt
    if edits_requests; then
        echo "The filter edits over 5% of the clean requests, so an audit decides." >&2
        audit "$@"
    else
        cat $out/check.txt
        keep_check_reports
    fi
    ;;
*)
    echo "Usage: $0 check|audit|pull-request [OPTION]..." >&2
    exit 2
    ;;
esac
exit $code
