#!/usr/bin/env bash
# Prints the lab's machines, one a line: NAME CLUSTER ADDRESS SEEDS SITE.
set -euo pipefail

# count VARIABLE DEFAULT LEAST
count() {
	local value=${!1:-$2}
	if [[ ! $value =~ ^[0-9]$ ]] || ((value < $3)); then
		echo "$1 is '$value', but must be a number from $3 to 9" >&2
		return 2
	fi
	echo "$value"
}

# cluster NAME COUNT BASE SITES. VirtualBox allows host-only networks in this range alone.
cluster() {
	local i seeds=
	for ((i = 1; i <= $2; i++)); do seeds+=${seeds:+,}192.168.56.$(($3 + i)):9720; done
	for ((i = 1; i <= $2; i++)); do echo "$1$i $1 192.168.56.$(($3 + i)) $seeds $1-site$(((i - 1) % $4 + 1))"; done
}

main=$(count LAB_NODES 3 1)
dr=$(count LAB_DR_NODES 0 0)
sites=$(count LAB_SITES 1 1)
cluster node "$main" 10 "$sites"
cluster dr "$dr" 20 1
