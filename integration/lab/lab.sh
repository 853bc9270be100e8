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
       lab.sh run NODE COMMAND...      any command on that machine, as root
       lab.sh log NODE                 what that node has logged
       lab.sh stop|kill|start NODE     stop it cleanly; kill -9 it; start it again
       lab.sh signal NODE NAME         send it a signal, such as STOP or CONT
       lab.sh wipe NODE                kill it, and delete its data
       lab.sh partition NODE...        cut these nodes off from the rest
       lab.sh heal                     undo that
       lab.sh delay MS                 make a round trip between two sites take so much longer; 0 ends that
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
	local command
	command="sudo /usr/local/bin/sluice-lab $(printf '%q ' "${@:2}")"
	if [[ -n ${LAB_NETNS:-} ]]; then
		"$here/inside.sh" "$1" /usr/local/bin/sluice-lab "${@:2}"
	elif [[ -n ${LAB_SSH_CONFIG:-} ]]; then # a connection that stays open, since Vagrant takes seconds to start
		ssh -F "$LAB_SSH_CONFIG" -o ControlMaster=auto -o ControlPath="$LAB_SSH_CONFIG.%n" -o ControlPersist=60 "$1" "$command"
	else
		(cd "$here/../.." && vagrant ssh "$1" --no-tty -c "$command")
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

delay() {
	local name site far
	for name in $(names); do
		site=$(awk -v name="$name" '$1 == name { print $5 }' <<<"$machines")
		read -ra far <<<"$(awk -v site="$site" '$5 != site { printf "%s ", $3 }' <<<"$machines")"
		if ((${#far[@]} == 0)); then
			echo "the lab is one site; bring it up with LAB_SITES of 2 or more, or with LAB_DR_NODES" >&2
			exit 2
		fi
		on "$name" delay "$1" "${far[@]}"
	done
}

case ${1:-} in
redis | sluice | run | signal)
	(($# >= 3)) || usage
	on "$2" "$1" "${@:3}"
	;;
log | stop | kill | start | wipe)
	(($# == 2)) || usage
	on "$2" "$1"
	;;
delay)
	[[ $# == 2 && $2 =~ ^(0|[1-9][0-9]{0,3})$ ]] || usage
	delay "$2"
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
