#!/usr/bin/env bash
# Usage: netns.sh [COMMAND...]
# The Vagrant lab without machines. Provisions each node in network and mount
# namespaces of its own, runs COMMAND (by default the exercise), and takes it all
# down. The namespaces have no names and the host gets no interface, rule or
# user, so nothing outlasts the processes.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
machines=$("$here/nodes.sh")

if [[ $(uname) != Linux ]] || ((EUID != 0)); then
	echo "the namespace lab needs Linux and root" >&2
	exit 2
fi
for tool in ip nft redis-cli unshare nsenter setpriv useradd; do
	command -v "$tool" >/dev/null && continue
	echo "$tool is missing; on Debian: apt-get install iproute2 nftables redis-tools util-linux passwd" >&2
	exit 2
done

LAB_NETNS=$(mktemp -d -t sluice-lab.XXXXXX)
export LAB_NETNS
children=()

clean_up() {
	local status=$?
	trap '' INT TERM HUP
	if ((${#children[@]})); then
		{ kill -KILL "${children[@]}"; wait; } 2>/dev/null || true
	fi
	if ((status != 0 && status < 128)); then tail -n 15 "$LAB_NETNS"/*.log >&2 || true; fi
	rm -rf "$LAB_NETNS"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# machine NAME starts a process that only holds the namespaces.
machine() {
	unshare --net --mount --propagation private setpriv --pdeathsig KILL sleep infinity &
	local holder=$! try
	children+=("$holder")
	echo "$holder" >"$LAB_NETNS/$1.pid"
	# Entering too early would run the commands meant for it on the host.
	for ((try = 0; try < 600; try++)); do
		[[ $(<"/proc/$holder/comm") == sleep ]] && return
		sleep 0.05
	done
	echo "cannot make namespaces for $1" >&2
	exit 1
}

pid() { cat "$LAB_NETNS/$1.pid"; }

inside() { nsenter --target "$(pid "$1")" --net --mount "${@:2}"; }

# connect NAME ADDRESS
connect() {
	inside hub ip link add "$1" type veth peer name eth0 netns "$(pid "$1")"
	inside hub ip link set "$1" master br0 up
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
	inside "$1" mount -t tmpfs -o mode=755 tmpfs /var/lib
}

setting() { sed -n "s/^$1=//p" "$here/sluice.service"; }

# start NAME stands in for systemd, with the unit's own user and command.
start() {
	local command
	read -ra command <<<"$(setting ExecStart)"
	nsenter --target "$(pid "$1")" --net --mount \
		setpriv --reuid "$(setting User)" --regid "$(setting Group)" --clear-groups --no-new-privs --pdeathsig KILL \
		env -i "${command[@]}" >"$LAB_NETNS/$1.log" 2>&1 &
	children+=($!)
}

if [[ -z ${SLUICE_BIN:-} && -x $here/../../bin/sluice ]]; then export SLUICE_BIN=$here/../../bin/sluice; fi
"$here/stage.sh" "$LAB_NETNS/stage"
machine hub
inside hub ip link add br0 up type bridge
while read -r name cluster address seeds <&3; do
	machine "$name"
	connect "$name" "$address"
	shield "$name"
	inside "$name" bash "$LAB_NETNS/stage/provision.sh" "$name" "$cluster" "$address" "$seeds"
	start "$name"
done 3<<<"$machines"

(($#)) || set -- "$here/exercise.sh"
"$@"
