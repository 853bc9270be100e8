#!/usr/bin/env bash
# Installed on each lab machine as sluice-lab, which lab.sh calls. Needs root.
set -euo pipefail

# On any other machine it would stop a real node, or delete its data.
if [[ $0 != /usr/local/bin/sluice-lab ]]; then
	echo "this script is for a lab machine; on the host, use lab.sh" >&2
	exit 2
fi

# A machine of the namespace lab has no systemd. There the node runs with the unit's own user and command.
unit=/etc/systemd/system/sluice.service pidfile=/run/sluice.pid logfile=/run/sluice.log

has_systemd() { [[ -d /run/systemd/system ]]; }

setting() { sed -n "s/^$1=//p" "$unit"; }

running() { [[ -s $pidfile && -e /proc/$(<"$pidfile")/exe ]]; }

start() {
	local command
	if has_systemd; then
		systemctl reset-failed sluice # or it would refuse after a few quick starts
		systemctl start sluice
	elif ! running; then
		read -ra command <<<"$(setting ExecStart)"
		setsid setpriv --reuid "$(setting User)" --regid "$(setting Group)" --clear-groups --no-new-privs \
			env -i PATH=/usr/local/bin:/usr/bin "${command[@]}" </dev/null >>"$logfile" 2>&1 &
		echo $! >"$pidfile"
	fi
}

# signal NAME does nothing if the node is not running.
signal() {
	local pid=0
	if has_systemd; then
		pid=$(systemctl show --value --property MainPID sluice)
	elif running; then
		pid=$(<"$pidfile")
	fi
	if ((pid)); then kill -s "$1" "$pid"; fi
}

# stop SIGNAL returns once the node has gone, and leaves it down.
stop() {
	signal "$1"
	if has_systemd; then
		systemctl stop sluice
	else
		timeout 30 tail --pid "$(<"$pidfile")" --sleep-interval 0.02 -f /dev/null
	fi
}

# rules replaces the lab's firewall table, in one transaction.
rules() {
	nft -f - <<NFT
table ip sluice_lab
delete table ip sluice_lab
$1
NFT
}

# delay MS ADDRESS... holds back each packet for those addresses by half of MS, since their machines add the other half.
delay() {
	local half=$(($1 * 500)) device address
	device=$(ip -o route get "$2" | sed 's/.* dev \([^ ]*\).*/\1/')
	tc qdisc delete dev "$device" root 2>/dev/null || true # there is none at first
	((half > 0)) || return 0
	if ! tc qdisc add dev "$device" root handle 1: prio bands 4 ||
		! tc qdisc add dev "$device" parent 1:4 netem limit 100000 delay "${half}us"; then
		echo "cannot add a delay: this kernel needs the modules sch_prio and sch_netem, which Debian's own has" >&2
		exit 1
	fi
	for address in "${@:2}"; do
		tc filter add dev "$device" parent 1: protocol ip u32 match ip dst "$address" flowid 1:4
	done
}

case ${1:-} in
redis) REDISCLI_AUTH=$(head -n 1 /etc/sluice/password) exec redis-cli "${@:2}" ;;
sluice) exec /usr/local/bin/sluice "${@:2}" --password-file /etc/sluice/password ;;
run) exec "${@:2}" ;;
start) start ;;
stop) stop TERM ;;
kill) stop KILL ;;
signal) signal "${2:?which signal?}" ;;
wipe)
	stop KILL
	find /var/lib/sluice -mindepth 1 -delete
	;;
log) if has_systemd; then journalctl --unit sluice --output cat --no-pager; else cat "$logfile"; fi ;;
block)
	# Only the cluster port, so that clients still reach both sides.
	rules "table ip sluice_lab {
		chain input {
			type filter hook input priority 0
			ip saddr { ${2:?which addresses?} } tcp dport 9720 drop
			ip saddr { $2 } tcp sport 9720 drop
		}
	}"
	;;
heal) rules "" ;;
delay) delay "${@:2}" ;;
*)
	echo "sluice-lab does not know '${1:-}'; integration/lab/lab.sh on the host lists its commands" >&2
	exit 2
	;;
esac
