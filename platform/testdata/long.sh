#!/bin/bash
# A script of many lines, compared with bash both as it is and when sourced.
set -euo pipefail

usage() {
	cat <<-TEXT
		usage: $1 # not a comment
		  $(echo nested | tr a-z A-Z)
	TEXT
}

count=0
while IFS= read -r line; do
	if [[ -n $line && ! $line == b* ]]; then
		if [ "$line" = skip ]; then
			continue # a comment
		fi
		count=$((count + 1))
		cat <<TEXT | sed 's/^/> /'
$line ${count:+"quoted"}
TEXT
	fi
done <<'TEXT'
a $x
b
skip
c\d
TEXT

IFS=:
parts="one::three"
for part in $parts; do
	case $part in
	"") echo empty ;;
	t*)
		echo last
		break
		;;
	*) ! usage "$part" ;;
	esac
done

json=$(
	cat <<TEXT
{"count": $count}
TEXT
)
echo "$json" |
	jq -r \
		.count
