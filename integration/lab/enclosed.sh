#!/usr/bin/env bash
# Usage: enclosed.sh BOX [COMMAND...]
# Runs `vagrant up` with a box from box.sh, and then COMMAND (by default the exercise). It has a
# libvirt of its own, in namespaces with no route out. So the machines reach only each other,
# the host gets no bridge or rule, and all is gone when COMMAND ends. It needs Linux and root.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
box=$(realpath -e "${1:?usage: enclosed.sh BOX [COMMAND...]}")

if [[ -z ${LAB_ENCLOSED:-} ]]; then
	for tool in vagrant libvirtd qemu-system-x86_64 dnsmasq iptables ssh; do
		command -v "$tool" >/dev/null && continue
		echo "$tool is missing; on Debian: apt-get install vagrant vagrant-libvirt libvirt-daemon-system qemu-system-x86 qemu-utils dnsmasq-base iptables openssh-client" >&2
		exit 2
	done
	LAB_ENCLOSED=$(mktemp -d -t sluice-lab.XXXXXX)
	trap 'rm -rf "$LAB_ENCLOSED"' EXIT
	export LAB_ENCLOSED SLUICE_BIN=${SLUICE_BIN:-$LAB_ENCLOSED/sluice}
	# Go may have to download modules, which it cannot do inside.
	[[ -e $SLUICE_BIN ]] || CGO_ENABLED=0 go build -C "$here/../.." -o "$SLUICE_BIN" .
	unshare --net --mount-proc --propagation private --pid --kill-child "$0" "$box" "${@:2}"
	exit
fi

ip link set lo up
mount -t sysfs sysfs /sys # libvirt looks for its bridges there
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p "$here/../../.vagrant"
for path in /etc/libvirt /var/lib/libvirt /var/cache/libvirt /var/log/libvirt "$here/../../.vagrant"; do
	mount --bind "$(mktemp -d -p "$LAB_ENCLOSED")" "$path"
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

export VAGRANT_HOME=$LAB_ENCLOSED/vagrant VAGRANT_CHECKPOINT_DISABLE=1 LAB_BOX=sluice-lab
cd "$here/../.."
vagrant box add --name "$LAB_BOX" "$box"
vagrant up --provider=libvirt

shift
(($#)) || set -- "$here/exercise.sh"
"$@"
