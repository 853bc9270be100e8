#!/usr/bin/env bash
# Usage: build.sh BINARY VERSION ARCH DIR
# Wraps a Linux binary in a Debian package in DIR. It needs dpkg-deb, and not root.
set -euo pipefail
binary=$1 version=$2 arch=$3 dir=$4
here=$(cd "$(dirname "$0")" && pwd)

# Debian orders packages by their versions, which hashes cannot do. So a commit's time goes first.
if [[ $version == *+* ]]; then version=${version/+/-$(git -C "$here" log -1 --format=%ct).}; fi
version=${version//-/\~} # so that a commit or a candidate comes before its release

umask 022
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
mkdir -p "$root"/{DEBIAN,etc/sluice,lib/systemd/system,usr/bin,usr/share/doc/sluice}
install -m 755 "$binary" "$root/usr/bin/sluice"
install -m 644 "$here/../sluice.service" "$root/lib/systemd/system"
install -m 644 "$here/sluice.toml" "$root/etc/sluice"
gzip -9n <"$here/../../CHANGELOG.md" >"$root/usr/share/doc/sluice/changelog.gz"
install -m 755 "$here"/{postinst,prerm,postrm} "$root/DEBIAN"
echo /etc/sluice/sluice.toml >"$root/DEBIAN/conffiles"
cat >"$root/DEBIAN/control" <<CONTROL
Package: sluice
Version: $version
Architecture: $arch
Maintainer: The Sluice project <sluice@sluicedb.invalid>
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: passwd, init-system-helpers
Recommends: ca-certificates, redis-tools
Section: database
Priority: optional
Description: multi-master database that speaks the Redis protocol
 A healthy Sluice cluster behaves as one Redis. In a partition every node
 goes on taking plain writes, and all converge afterwards.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$root" "$dir/sluice_${version}_$arch.deb" >/dev/null
echo "$dir/sluice_${version}_$arch.deb"
