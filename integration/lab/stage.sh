#!/usr/bin/env bash
# Usage: stage.sh DIR
# Gathers what provision.sh needs: the scripts, a Linux binary ($SLUICE_BIN, or
# else a new build), and for each cluster a secret and a password, made once.
set -euo pipefail
dir=${1:?usage: stage.sh DIR}
here=$(cd "$(dirname "$0")" && pwd)

umask 077
mkdir -p "$dir"
dir=$(cd "$dir" && pwd)
cp "$here"/{provision.sh,node.sh,../../deploy/sluice.service} "$dir"
if [[ -n ${SLUICE_BIN:-} ]]; then
	cp "$SLUICE_BIN" "$dir/sluice"
else
	CGO_ENABLED=0 GOOS=linux go build -C "$here/../.." -o "$dir/sluice" .
fi
for file in "$dir"/{node,dr}.{secret,password}; do
	[[ -s $file ]] || printf '%s\n' "$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')" >"$file"
done
