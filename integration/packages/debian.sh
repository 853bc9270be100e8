#!/usr/bin/env bash
# Usage: debian.sh FILE.deb
# Installs the package, puts it to work with the unit's user and command, installs it again and purges it.
# All that happens in namespaces, on layers over the host's files that go with them. It needs Debian and root.
set -euo pipefail
# shellcheck source=integration/checks.sh
source "$(dirname "$0")/../checks.sh"

# The script calls itself in the new namespaces, where it is the first process. Nothing below may run outside them.
if (($$ != 1)) || [[ ${1:-} != --inside ]]; then
	package=$(realpath -e "${1:?usage: debian.sh FILE.deb}")
	layers=$(mktemp -d)
	trap 'rmdir "$layers"' EXIT
	unshare --net --mount-proc --propagation private --pid --kill-child "$0" --inside "$layers" "$package"
	exit
fi
layers=$2 package=$3

ip link set lo up
mount -t tmpfs tmpfs "$layers"
mount -t tmpfs -o mode=755 tmpfs /run # so that the host's systemd is out of reach
for path in /etc /usr /var; do
	mkdir -p "$layers$path"/{upper,work}
	mount -t overlay overlay -o "lowerdir=$path,upperdir=$layers$path/upper,workdir=$layers$path/work" "$path"
done
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

setting() { sed -n "s/^$1=//p" /lib/systemd/system/sluice.service; }

start() {
	local command
	read -ra command <<<"$(setting ExecStart)"
	setpriv --reuid "$(setting User)" --regid "$(setting Group)" --clear-groups --no-new-privs env -i PATH="$PATH" "${command[@]}" &
	sluice node wait --timeout 1m
}

stop() {
	kill $!
	wait $!
}

expect "systemctl enable --now sluice" dpkg --install "$package"
systemd-analyze verify sluice.service
start
expect OK redis-cli SET greeting hello
expect completed sluice backup start --dest file:///var/backups/sluice/first --wait
stop

echo 'port = 6379 # an edit' >>/etc/sluice/sluice.toml
dpkg --install "$package"
expect "an edit" cat /etc/sluice/sluice.toml
start
expect hello redis-cli GET greeting
stop

dpkg --purge sluice
[[ ! -e /usr/bin/sluice && ! -e /etc/sluice ]]
expect FORMAT ls /var/lib/sluice
expect first ls /var/backups/sluice
echo "The package installs, serves, and keeps its data."
