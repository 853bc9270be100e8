#!/usr/bin/env bash
# Usage: box.sh FILE
# Builds a small Debian box for vagrant-libvirt, with the lab's packages in it, so that
# the machines download nothing. It mounts no disk image. It needs root on amd64.
set -euo pipefail
# shellcheck source=integration/checks.sh
source "$(dirname "$0")/../checks.sh"
box=$(realpath "${1:?usage: box.sh FILE}")

if [[ $(uname -sm) != "Linux x86_64" ]] || ((EUID != 0)); then
	echo "building the box needs Linux on amd64, and root" >&2
	exit 2
fi
need "on Debian: apt-get install debootstrap e2fsprogs dosfstools mtools syslinux syslinux-common fdisk qemu-utils vagrant" \
	debootstrap mke2fs mkfs.fat mcopy syslinux sfdisk qemu-img vagrant

scratch=$(mktemp -d -t sluice-box.XXXXXX)
trap 'rm -rf --one-file-system "$scratch"' EXIT
cd "$scratch"

# The disk has a FAT partition that boots, and then the root. These are MiB.
boot_start=1 root_start=128 disk_size=4096

install_system() {
	local packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,ifupdown,isc-dhcp-client,openssh-server,sudo
	packages+=,iproute2,procps,nftables,redis-tools
	unshare --mount debootstrap --variant=minbase --include="$packages" bookworm root
	rm -f root/var/cache/apt/archives/*.deb root/etc/resolv.conf
	: >root/etc/machine-id # each machine makes its own, and with it its own DHCP lease
	echo lab >root/etc/hostname
	printf '127.0.0.1 localhost\n127.0.1.1 lab\n' >root/etc/hosts
	echo '/dev/vda2 / ext4 defaults 0 1' >root/etc/fstab
	printf 'auto lo eth0\niface lo inet loopback\niface eth0 inet dhcp\n' >root/etc/network/interfaces
}

# Vagrant logs in with its well-known first key, and replaces that at once.
add_vagrant_user() {
	local keys=(/usr/share/rubygems-integration/all/gems/vagrant-*/keys/vagrant.pub /opt/vagrant/embedded/gems/gems/vagrant-*/keys/vagrant.pub)
	chroot root useradd --create-home --shell /bin/bash vagrant
	echo 'vagrant ALL=(ALL) NOPASSWD: ALL' >root/etc/sudoers.d/vagrant
	mkdir -m 700 root/home/vagrant/.ssh
	cat "${keys[0]:?cannot find the key vagrant.pub where Vagrant is installed}" >root/home/vagrant/.ssh/authorized_keys
	chroot root chown -R vagrant: /home/vagrant/.ssh
}

make_disk() {
	truncate -s "${disk_size}M" disk
	sfdisk --quiet disk <<-TABLE
		${boot_start}MiB,$((root_start - boot_start))MiB,e,*
		${root_start}MiB,,L
	TABLE
	dd if=/usr/lib/syslinux/mbr/mbr.bin of=disk bs=440 count=1 conv=notrunc status=none

	echo 'DEFAULT vmlinuz initrd=initrd root=/dev/vda2 net.ifnames=0 console=ttyS0 quiet' >syslinux.cfg
	cp root/boot/vmlinuz-* vmlinuz
	cp root/boot/initrd.img-* initrd
	mkfs.fat -F 16 -h $((boot_start * 2048)) -C boot $(((root_start - boot_start) * 1024)) >/dev/null
	mcopy -i boot syslinux.cfg vmlinuz initrd ::
	syslinux --install boot
	dd if=boot of=disk bs=1M seek=$boot_start conv=notrunc,sparse status=none

	mke2fs -q -t ext4 -d root -E offset=$((root_start << 20)),nodiscard disk "$((disk_size - root_start))M"
}

shopt -s nullglob
install_system
add_vagrant_user
make_disk
qemu-img convert -f raw -O qcow2 disk box.img
echo "{\"provider\": \"libvirt\", \"format\": \"qcow2\", \"virtual_size\": $((disk_size / 1024))}" >metadata.json
tar -cf "$box" metadata.json box.img
echo "Built $box. Next: vagrant box add --name sluice-lab $box && export LAB_BOX=sluice-lab"
