#!/usr/bin/env bash
# The exercise of docs/reference/lab.md, with every answer checked: a partition with writes and
# a lock, a flush and its undoing, a stream reset, and with several sites a delay.
# It deletes all data of the lab's main cluster.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
machines=$("$here/nodes.sh")
nodes=$(awk '$2 == "node" { print $1 }' <<<"$machines")
size=$(awk '$2 == "node" { n++ } END { print n }' <<<"$machines")
dr_size=$(awk '$2 == "dr" { n++ } END { print n + 0 }' <<<"$machines")
sites=$(awk '$2 == "node" && !seen[$5]++ { n++ } END { print n }' <<<"$machines")
if ((size < 2)); then
	echo "the exercise needs LAB_NODES of 2 or more" >&2
	exit 2
fi

lab() {
	echo "\$ lab.sh $*"
	"$here/lab.sh" "$@"
}

# expect PATTERN ARGUMENT... runs lab.sh, and joins the lines of its answer with spaces. It asks again if
# nothing was done for want of a leader, since a partition, a heal or a slow host can cause an election.
expect() {
	local answer deadline=$((SECONDS + 90))
	while true; do
		echo "\$ lab.sh ${*:2}"
		answer=$("$here/lab.sh" "${@:2}" 2>&1 | paste -s -d ' ' -) || true # the pattern judges it
		echo "$answer"
		[[ $answer =~ ^$1\ *$ ]] && return
		[[ $answer =~ LOADING|UNAVAILABLE && $SECONDS -lt $deadline ]] || break
		sleep 0.2
	done
	echo "FAIL: expected $1" >&2
	exit 1
}

whole() {
	for node in $nodes; do lab sluice "$node" node wait --members "$size" --timeout 90s; done
}

# everywhere PATTERN COMMAND...
everywhere() {
	expect OK redis node1 SYSTEM SYNC 60000
	for node in $nodes; do expect "$1" redis "$node" "${@:2}"; done
}

echo "# Start from an empty, whole cluster"
lab heal
whole
expect '.*Flushed\. .*' sluice node1 node admin flush --yes # unlike FLUSHALL, it asks again if an election hides the outcome
if ((dr_size)); then
	lab sluice dr1 node wait --members "$dr_size" --timeout 90s
	expect OK redis dr1 TREG SET site dr 1
fi

# Of two nodes only the leader votes, so its side is the majority.
minority=node1 majority=node2
if ((size == 2)) && [[ $(lab sluice node1 node wait --members 2) == *"the leader is node1"* ]]; then
	minority=node2 majority=node1
fi

echo "# Partition, and write on both sides"
lab partition node1
expect OK redis node1 GCOUNT INC visits 1
expect OK redis node2 GCOUNT INC visits 10
expect OK redis node1 MVREG SET colour red
expect OK redis node2 MVREG SET colour blue
expect 'UNAVAILABLE .*node1.*' redis node2 FLUSHALL
expect 1 redis node1 GCOUNT GET visits
expect 10 redis node2 GCOUNT GET visits

echo "# Only a side with a majority can take a lock"
expect 'LOADING .*' redis "$minority" SET lock first NX
expect OK redis "$majority" SET lock second NX

echo "# Heal: both sides' writes survive, and the lock has one holder"
lab heal
whole
everywhere 11 GCOUNT GET visits
everywhere '(blue red|red blue)' MVREG GET colour
expect '' redis "$minority" SET lock first NX
everywhere second GET lock
lab sluice node1 node admin verify

echo "# Flush: OK means that every node is empty"
expect OK redis node2 FLUSHALL
for node in $nodes; do expect 0 redis "$node" GCOUNT GET visits; done
if ((dr_size)); then expect 'dr 1' redis dr1 TREG GET site; fi

echo "# Unflush: the old data comes back, beside what was written since"
expect OK redis node1 GCOUNT INC visits 100
expect 'Brought back .*' sluice node2 node admin unflush --yes
everywhere 111 GCOUNT GET visits

echo "# Reset the streams: a backup ends, and what it has stored can be restored"
backup=file:///var/backups/sluice/exercise-$RANDOM
lab sluice node1 backup start --dest "$backup" --continuous --wait
lab sluice node2 node admin reset-streams --yes
expect '.*"state":"aborted_by_reset".*' sluice node1 backup status --json
expect '.*"streams":\[\].*' sluice node2 node admin streams --json
expect OK redis node1 GCOUNT INC visits 1000
lab sluice node1 restore --from "$backup" --flush --yes
everywhere 111 GCOUNT GET visits

if ((sites > 1)); then
	echo "# Delay: the cluster stays one Redis with 150 ms between its sites"
	lab delay 150
	expect '.*netem .*delay 75ms.*' run node1 tc qdisc show
	expect OK redis node2 SET far-lock second NX
	expect '' redis node1 SET far-lock first NX
	lab delay 0
fi

echo "The exercise passed."
