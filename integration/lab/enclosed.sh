#!/usr/bin/env bash
# Usage: enclosed.sh BOX [COMMAND...]
# Runs `vagrant up` with a box from box.sh, and then COMMAND (by default the exercise). It has a
# libvirt of its own, in namespaces with no route out. So the machines reach only each other,
# the host gets no bridge or rule, and all is gone when COMMAND ends. It needs Linux and root.
set -euo pipefail
# shellcheck source=integration/checks.sh
source "$(dirname "$0")/../checks.sh"
here=$(cd "$(dirname "$0")" && pwd)

# The script calls itself in the new namespaces, where it is the first process. Nothing below may run outside them.
if (($$ != 1)) || [[ ${1:-} != --inside ]]; then
	box=$(realpath -e "${1:?usage: enclosed.sh BOX [COMMAND...]}")
	need "on Debian: apt-get install vagrant vagrant-libvirt libvirt-daemon-system qemu-system-x86 qemu-utils dnsmasq-base iptables openssh-client" \
		vagrant libvirtd qemu-system-x86_64 dnsmasq iptables ssh
	scratch=$(mktemp -d -t sluice-lab.XXXXXX)
	trap 'rm -rf "$scratch"' EXIT
	export SLUICE_BIN=${SLUICE_BIN:-$scratch/sluice}
	# Go may have to download modules, which it cannot do inside.
	[[ -e $SLUICE_BIN ]] || CGO_ENABLED=0 go build -C "$here/../.." -o "$SLUICE_BIN" .
	unshare --net --mount-proc --propagation private --pid --kill-child "$0" --inside "$scratch" "$box" "${@:2}"
	exit
fi
scratch=$2 box=$3

ip link set lo up
mount -t sysfs sysfs /sys # libvirt looks for its bridges there
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p "$here/../../.vagrant"
for path in /etc/libvirt /var/lib/libvirt /var/cache/libvirt /var/log/libvirt "$here/../../.vagrant"; do
	mount --bind "$(mktemp -d -p "$scratch")" "$path"
done
cat >/etc/libvirt/qemu.conf <<'CONFIG'
user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
CONFIG
echo 'auth_unix_rw = "none"' >/etc/libvirt/libvirtd.conf
libvirtd --daemon

export VAGRANT_HOME=$scratch/vagrant VAGRANT_CHECKPOINT_DISABLE=1 LAB_BOX=sluice-lab
cd "$here/../.."
vagrant box add --name "$LAB_BOX" "$box"
vagrant up --provider=libvirt

shift 3
(($#)) || set -- "$here/exercise.sh"
"$@"
