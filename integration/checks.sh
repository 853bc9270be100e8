# shellcheck shell=bash
# What the scripts that test the lab and the packages share. Source it.

# need ADVICE PROGRAM... ends the script unless every program is installed.
need() {
	local program
	for program in "${@:2}"; do
		command -v "$program" >/dev/null && continue
		echo "$program is missing; $1" >&2
		exit 2
	done
}

# expect TEXT COMMAND... ends the script unless the command succeeds, and prints that text.
expect() {
	local got
	got=$("${@:2}")
	[[ $got == *"$1"* ]] || { echo "${*:2}: got '$got', want '$1'" >&2 && exit 1; }
}
