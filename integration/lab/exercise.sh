#!/usr/bin/env bash
# The exercise of docs/reference/lab.md, with every answer checked: partition, write on
# both sides, heal, flush. It deletes all data of the lab's main cluster.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
machines=$("$here/nodes.sh")
nodes=$(awk '$2 == "node" { print $1 }' <<<"$machines")
size=$(awk '$2 == "node" { n++ } END { print n }' <<<"$machines")
dr_size=$(awk '$2 == "dr" { n++ } END { print n + 0 }' <<<"$machines")
if ((size < 2)); then
	echo "the exercise needs LAB_NODES of 2 or more" >&2
	exit 2
fi

lab() {
	echo "\$ lab.sh $*" >&2
	"$here/lab.sh" "$@"
}

# expect PATTERN NODE COMMAND... joins the lines of a reply with spaces.
expect() {
	local reply
	reply=$(lab redis "${@:2}" | paste -s -d ' ' -)
	echo "$reply"
	if [[ ! $reply =~ ^$1\ *$ ]]; then
		echo "FAIL: expected $1" >&2
		exit 1
	fi
}

# flush NODE asks again after an election, which a heal or a slow host can cause.
flush() {
	local reply
	for _ in 1 2 3 4 5; do
		reply=$(lab redis "$1" FLUSHALL)
		echo "$reply"
		[[ $reply == OK ]] && return
		[[ $reply =~ ^(UNAVAILABLE|UNCONFIRMED) ]] || break
		whole
	done
	echo "FAIL: expected OK" >&2
	exit 1
}

whole() {
	for node in $nodes; do lab sluice "$node" node wait --members "$size" --timeout 90s; done
}

echo "# Start from an empty, whole cluster"
lab heal
whole
flush node1
if ((dr_size)); then
	lab sluice dr1 node wait --members "$dr_size" --timeout 90s
	expect OK dr1 TREG SET site dr 1
fi

echo "# Partition, and write on both sides"
lab partition node1
expect OK node1 GCOUNT INC visits 1
expect OK node2 GCOUNT INC visits 10
expect OK node1 MVREG SET colour red
expect OK node2 MVREG SET colour blue
expect 'UNAVAILABLE .*node1.*' node2 FLUSHALL
expect 1 node1 GCOUNT GET visits
expect 10 node2 GCOUNT GET visits

echo "# Heal: both sides' writes survive"
lab heal
whole
expect OK node1 SYSTEM SYNC 60000
for node in $nodes; do
	expect 11 "$node" GCOUNT GET visits
	expect '(blue red|red blue)' "$node" MVREG GET colour
done
lab sluice node1 node admin verify

echo "# Flush: OK means that every node is empty"
flush node2
for node in $nodes; do expect 0 "$node" GCOUNT GET visits; done
if ((dr_size)); then expect 'dr 1' dr1 TREG GET site; fi

echo "The exercise passed."
