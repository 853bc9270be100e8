#!/usr/bin/env bash
# Usage: dist.sh OS/ARCH...
# Fills dist/ with what is published. Each file is named for the version that its binary reports.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

rm -rf dist
go build -buildvcs=auto -trimpath -pgo=off -o dist/own .
version=$(dist/own version | cut -d ' ' -f 2)
rm dist/own

for platform; do
	name=sluice-$version-${platform/\//-}
	echo "dist/$name.tar.gz"
	GOOS=${platform%/*} GOARCH=${platform#*/} go build -buildvcs=auto -trimpath -ldflags=-s -o "dist/$name/sluice" .
	cp -R README.md CHANGELOG.md docs deploy "dist/$name"
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	if [[ $platform == linux/* ]] && command -v dpkg-deb >/dev/null; then
		deploy/debian/build.sh "dist/$name/sluice" "$version" "${platform#*/}" dist
	elif [[ $platform == linux/* ]]; then
		echo "no Debian package for $platform, since dpkg-deb is missing" >&2
	fi
	rm -r "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum sluice*; else shasum -a 256 sluice*; fi >SHA256SUMS
