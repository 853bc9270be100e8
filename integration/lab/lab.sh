#!/usr/bin/env bash
# Drives a running lab from its host: the one that netns.sh has made, if this
# runs under it, and otherwise Vagrant's.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
machines=$("$here/nodes.sh")

usage() {
	cat >&2 <<'TEXT'
usage: lab.sh redis NODE COMMAND...    redis-cli on that node
       lab.sh sluice NODE COMMAND...   the sluice command line on that node
       lab.sh partition NODE...        cut these nodes off from the rest
       lab.sh heal                     undo that
TEXT
	exit 2
}

names() { cut -d ' ' -f 1 <<<"$machines"; }

known() {
	names | grep -qxF -- "$1" && return
	echo "there is no node '$1'; the lab has $(names | xargs)" >&2
	exit 2
}

# on NODE ARGUMENT... runs sluice-lab there.
on() {
	known "$1"
	if [[ -n ${LAB_NETNS:-} ]]; then
		nsenter --target "$(<"$LAB_NETNS/$1.pid")" --net --mount /usr/local/bin/sluice-lab "${@:2}"
	else
		(cd "$here/../.." && vagrant ssh "$1" --no-tty -c "sudo /usr/local/bin/sluice-lab $(printf '%q ' "${@:2}")")
	fi
}

partition() {
	local name address inside='' outside=''
	for name; do known "$name"; done
	while read -r name _ address _; do
		if [[ " $* " == *" $name "* ]]; then inside+=${inside:+,}$address; else outside+=${outside:+,}$address; fi
	done <<<"$machines"
	if [[ -z $outside ]]; then
		echo "that is every node; leave one for the other side" >&2
		exit 2
	fi
	for name in $(names); do
		if [[ " $* " == *" $name "* ]]; then on "$name" block "$outside"; else on "$name" block "$inside"; fi
	done
}

case ${1:-} in
redis | sluice)
	(($# >= 3)) || usage
	on "$2" "$1" "${@:3}"
	;;
partition)
	(($# >= 2)) || usage
	partition "${@:2}"
	;;
heal)
	for name in $(names); do on "$name" heal; done
	;;
*)
	usage
	;;
esac
