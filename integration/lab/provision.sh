#!/usr/bin/env bash
# Usage: provision.sh NAME CLUSTER ADDRESS SEEDS SITE
# Runs as root on a lab machine, from a copy of the directory that stage.sh
# filled. Installs Sluice and its unit, and starts nothing. Safe to repeat.
set -euo pipefail
name=$1 cluster=$2 address=$3 seeds=$4 site=$5
cd "$(dirname "$0")"
if [[ ! -f $cluster.secret ]]; then
	echo "this script is for a lab machine, and runs from what stage.sh has gathered" >&2
	exit 2
fi

if ! command -v nft >/dev/null || ! command -v redis-cli >/dev/null; then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends nftables redis-tools
fi
id sluice &>/dev/null ||
	useradd --system --user-group --no-log-init --home-dir /var/lib/sluice --shell /usr/sbin/nologin sluice

install -m 755 sluice /usr/local/bin/sluice
install -m 755 node.sh /usr/local/bin/sluice-lab
install -D -m 644 sluice.service /etc/systemd/system/sluice.service
install -d -m 700 -o sluice -g sluice /var/lib/sluice /var/backups/sluice
install -d -m 750 -g sluice /etc/sluice
install -m 640 -g sluice "$cluster.secret" /etc/sluice/cluster-secret
install -m 640 -g sluice "$cluster.password" /etc/sluice/password
cat >/etc/sluice/sluice.toml <<TOML
bind = "0.0.0.0"
addr = "$address:9720:$name"
seed-addrs = "$seeds"
site = "$site"
disk-dir = "/var/lib/sluice"
backup-root = "/var/backups/sluice"
cache-size = "128MiB"
http-addr = "0.0.0.0:9121"
password-file = "/etc/sluice/password"
# In a lab, the one password may do everything from any machine.
admin-password-file = "/etc/sluice/password"
cluster-secret-file = "/etc/sluice/cluster-secret"
allow-flush = true
allow-forget = true
TOML
chmod 644 /etc/sluice/sluice.toml
