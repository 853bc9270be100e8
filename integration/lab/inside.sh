#!/usr/bin/env bash
# Usage: inside.sh NAME COMMAND...
# Runs a command on one machine of the lab that netns.sh has made.
set -euo pipefail
holder=$(<"$LAB_NETNS/$1.pid")
exec nsenter --target "$holder" --net --mount --pid="/proc/$holder/ns/pid_for_children" "${@:2}"
