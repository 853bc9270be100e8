#!/usr/bin/env bash
# Builds the Dockerfile with Podman, and runs the image and compose.yaml. It pulls nothing: the base image is
# made from this machine's Go. All that happens in namespaces with no route out. It needs Linux and root.
set -euo pipefail
# shellcheck source=integration/checks.sh
source "$(dirname "$0")/../checks.sh"
cd "$(dirname "$0")/../.."

# The script calls itself in the new namespaces, where it is the first process. Nothing below may run outside them.
if (($$ != 1)) || [[ ${1:-} != --inside ]]; then
	need "Debian has podman, crun, netavark, aardvark-dns and iptables, and conda-forge has docker-compose" \
		podman docker-compose iptables redis-cli curl openssl
	go mod download
	scratch=$(mktemp -d)
	trap 'rm -rf --one-file-system "$scratch"' EXIT
	unshare --net --mount-proc --propagation private --pid --kill-child integration/packages/containers.sh --inside "$scratch"
	exit
fi
scratch=$2

ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /run
# crun cannot work with both versions of cgroups at once. It is told below to make none.
[[ $(stat -f -c %T /sys/fs/cgroup) == cgroup2fs ]] || mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /var/lib/containers "$scratch"/{containers,base}
mount --bind "$scratch/containers" /var/lib/containers
unset CONTAINER_HOST DOCKER_CONTEXT COMPOSE_PROJECT_NAME
export CONTAINERS_STORAGE_CONF=$scratch/storage.conf CONTAINERS_CONF=$scratch/containers.conf DOCKER_HOST=unix:///run/podman.sock
cat >"$CONTAINERS_STORAGE_CONF" <<CONFIG
[storage]
driver = "overlay"
graphroot = "/var/lib/containers/storage"
runroot = "/run/containers/storage"
CONFIG
cat >"$CONTAINERS_CONF" <<CONFIG
[containers]
cgroups = "disabled"
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
network_config_dir = "$scratch/networks"
CONFIG

# The base has what the Dockerfile uses of the golang image: a shell, git, the certificates and Go.
make_base() {
	local programs=(/bin/sh /bin/mkdir /usr/bin/git)
	mapfile -t -O ${#programs[@]} programs < <(ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u)
	cp --parents --dereference "${programs[@]}" /etc/ssl/certs/ca-certificates.crt "$scratch/base"
	mkdir -m 1777 "$scratch/base/tmp"
	tar -C "$scratch/base" -c . | podman import --quiet --change 'ENV PATH=/usr/local/go/bin:/usr/bin:/bin' \
		--change 'ENV GOMODCACHE=/modules' --change 'ENV GOCACHE=/cache' --change "ENV GOFLAGS=${GOFLAGS:-}" - "$(sed -n 's/^FROM .* \(golang:[^ ]*\) .*/\1/p' Dockerfile)"
}

echo "the build"
make_base
podman build --pull-never --isolation chroot --tag sluice \
	--volume "$(go env GOROOT):/usr/local/go:ro" --volume "$(go env GOMODCACHE):/modules" --volume "$(go env GOCACHE):/cache" .
commit=$(git describe --tags --exact-match --match 'v*' 2>/dev/null || git rev-parse HEAD | cut -c 1-7)
expect "${commit#v}" podman run --rm sluice version

echo "one container"
refusal() { ! "$@" 2>&1; }
expect --password-file refusal podman run --rm sluice
podman run --detach --name one --read-only --read-only-tmpfs=false --cap-drop all --publish 127.0.0.1:6379:6379 --volume sluice:/data --volume scratch:/tmp \
	--env SLUICE_INSECURE=true --env SLUICE_DISK_DIR=/data/node --env SLUICE_BACKUP_ROOT=/data/backups sluice
podman exec one /sluice node wait --timeout 1m
expect OK redis-cli SET greeting hello
expect completed podman exec one /sluice backup start --dest file:///data/backups/first --wait
expect 1 redis-cli DEL greeting
podman exec one /sluice restore --from file:///data/backups/first --match greeting --yes
podman stop one
expect 0 podman wait one
podman start one
podman exec one /sluice node wait --timeout 1m
expect hello redis-cli GET greeting
podman rm --force one

echo "compose.yaml"
podman system service --time 0 "$DOCKER_HOST" &
PASSWORD=$(openssl rand -hex 16) ADMIN_PASSWORD=$(openssl rand -hex 16) CLUSTER_SECRET=$(openssl rand -hex 32)
export PASSWORD ADMIN_PASSWORD CLUSTER_SECRET REDISCLI_AUTH=$PASSWORD
curl --silent --fail --retry 30 --retry-delay 1 --retry-all-errors --unix-socket /run/podman.sock localhost/_ping
docker-compose --file deploy/compose.yaml up --no-build --detach
for node in sluice-node{1,2,3}-1; do
	podman exec "$node" /sluice node wait --members 3 --timeout 1m --password-file /run/secrets/password
	# Podman leaves it to systemd to run health checks.
	timeout 60 bash -c "until podman healthcheck run $node; do sleep 0.2; done"
done
expect 5 redis-cli -p 6379 INCRBY visits 5
expect OK redis-cli -p 6379 SYSTEM SYNC 30000
expect 5 redis-cli -p 6381 GET visits
expect ready curl --silent 127.0.0.1:9122/readyz
docker-compose --file deploy/compose.yaml down --volumes
echo "The image and compose.yaml work."
