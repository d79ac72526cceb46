#!/bin/sh
# Stands in for the entrypoint of Docker's images. For a user other than root it starts the daemon under RootlessKit.
set -e
[ "$(id -u)" != 0 ] || exec "$@"
export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"
mkdir -p "$XDG_RUNTIME_DIR" "$HOME/.local/share/docker"
exec rootlesskit --net=slirp4netns --mtu="${DOCKERD_ROOTLESS_ROOTLESSKIT_MTU:-1500}" --disable-host-loopback \
  --port-driver=builtin --copy-up=/etc --copy-up=/run "$@"
