#!/usr/bin/env bash
# Writes default.pgo, the profile that guides the compiler. It needs redis-benchmark and curl.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
node=
trap '[[ -z $node ]] || { kill "$node" && wait "$node"; }; rm -rf "$scratch"' EXIT
go build -trimpath -pgo=off -o "$scratch/sluice" .
"$scratch/sluice" --port 16379 --addr 127.0.0.1:16380 --http-addr 127.0.0.1:16381 --http-pprof --disk-dir "$scratch/data" --log-level error &
node=$!
"$scratch/sluice" node wait --url redis://127.0.0.1:16379

curl -sSf -o "$scratch/profile" "127.0.0.1:16381/debug/pprof/profile?seconds=30" &
profiler=$!
load() { redis-benchmark -h 127.0.0.1 -p 16379 -c 50 -P 16 -r 1000000 -d 64 --csv "$@" >/dev/null; }
load -n 4000000 -t set
load -n 2000000 -t get,incr
load -n 700000 GCOUNT INC counter:__rand_int__ 1
load -n 1500000 -t hset,sadd,zadd
load -n 1500000 -t lpush,rpop
load -n 1000000 XADD stream '*' field value
load -n 400000 EVAL "if redis.call('INCR', KEYS[1]) == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end return {redis.call('PTTL', KEYS[1])}" 1 hits:__rand_int__ 600000
wait "$profiler"
cp "$scratch/profile" default.pgo
