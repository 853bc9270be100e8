#!/usr/bin/env bash
# Installed on each lab machine as sluice-lab. Needs root.
set -euo pipefail

# rules replaces the lab's firewall table, in one transaction.
rules() {
	nft -f - <<NFT
table ip sluice_lab
delete table ip sluice_lab
$1
NFT
}

case ${1:-} in
redis)
	REDISCLI_AUTH=$(head -n 1 /etc/sluice/password) exec redis-cli "${@:2}"
	;;
sluice)
	exec /usr/local/bin/sluice "${@:2}" --password-file /etc/sluice/password
	;;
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
heal)
	rules ""
	;;
*)
	echo "usage: sluice-lab redis COMMAND... | sluice COMMAND... | block ADDRESS[,ADDRESS...] | heal" >&2
	exit 2
	;;
esac
