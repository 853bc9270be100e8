#!/usr/bin/env bash
# Usage: netns.sh [COMMAND...]
# The Vagrant lab without machines. Provisions each node in namespaces of its own,
# runs COMMAND (by default the exercise) on their network, and takes it all down.
# The namespaces have no names and the host gets no interface, rule or user, so
# nothing outlasts the processes.
set -euo pipefail
# shellcheck source=integration/checks.sh
source "$(dirname "$0")/../checks.sh"
here=$(cd "$(dirname "$0")" && pwd)
machines=$("$here/nodes.sh")

if [[ $(uname) != Linux ]] || ((EUID != 0)); then
	echo "the namespace lab needs Linux and root" >&2
	exit 2
fi
need "on Debian: apt-get install iproute2 nftables redis-tools util-linux passwd" \
	ip nft redis-cli unshare nsenter setpriv useradd

LAB_NETNS=$(mktemp -d -t sluice-lab.XXXXXX)
export LAB_NETNS
children=() started=()

clean_up() {
	local status=$?
	trap '' INT TERM HUP
	if ((status != 0 && status < 128)); then
		for name in "${started[@]}"; do
			echo "==> $name <=="
			inside "$name" /usr/local/bin/sluice-lab log | tail -n 15 || true
		done >&2
	fi
	kill -KILL "${children[@]}" 2>/dev/null || true
	rm -rf "$LAB_NETNS"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# machine NAME starts a process that only holds the namespaces. All that runs in them ends with it.
machine() {
	local ready=$LAB_NETNS/$1.ready try
	# A shell is the first process there, because that collects the orphans which end.
	# shellcheck disable=SC2016
	setpriv --pdeathsig KILL unshare --net --mount-proc --propagation private --pid --kill-child \
		bash -c 'touch "$0"; sleep infinity & wait' "$ready" &
	children+=($!)
	echo $! >"$LAB_NETNS/$1.pid"
	disown # or the shell would report its end
	# Entering too early would run the commands meant for it on the host.
	for ((try = 0; try < 600; try++)); do
		[[ -e $ready ]] && return
		sleep 0.05
	done
	echo "cannot make namespaces for $1" >&2
	exit 1
}

pid() { cat "$LAB_NETNS/$1.pid"; }

inside() { "$here/inside.sh" "$@"; }

on_network() { nsenter --target "$(pid hub)" --net "$@"; }

# connect NAME ADDRESS
connect() {
	on_network ip link add "$1" type veth peer name eth0 netns "$(pid "$1")"
	on_network ip link set "$1" master br0 up
	inside "$1" ip -batch - <<<"addr add $2/24 dev eth0
		link set eth0 up
		link set lo up"
}

# shield NAME keeps what provision.sh writes in memory, and off the host.
shield() {
	local layers=$LAB_NETNS/$1 path
	mkdir "$layers"
	inside "$1" mount -t tmpfs tmpfs "$layers"
	for path in /etc /usr/local/bin; do
		inside "$1" mkdir -p "$layers$path"/{upper,work}
		inside "$1" mount -t overlay overlay -o "lowerdir=$path,upperdir=$layers$path/upper,workdir=$layers$path/work" "$path"
	done
	for path in /var/lib /var/backups /run; do
		inside "$1" mount -t tmpfs -o mode=755,X-mount.mkdir tmpfs "$path"
	done
}

if [[ -z ${SLUICE_BIN:-} && -x $here/../../bin/sluice ]]; then export SLUICE_BIN=$here/../../bin/sluice; fi
"$here/stage.sh" "$LAB_NETNS/stage"
machine hub
on_network ip -batch - <<<"link add br0 up type bridge
	addr add 192.168.56.1/24 dev br0
	link set lo up"
while read -r name cluster address seeds site <&3; do
	machine "$name"
	connect "$name" "$address"
	shield "$name"
	inside "$name" bash "$LAB_NETNS/stage/provision.sh" "$name" "$cluster" "$address" "$seeds" "$site"
	inside "$name" /usr/local/bin/sluice-lab start
	started+=("$name")
done 3<<<"$machines"

(($#)) || set -- "$here/exercise.sh"
on_network "$@"
