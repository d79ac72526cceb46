#!/bin/bash
# Stands in for the entrypoint of the Summerwind images: it copies the agent to /runner, registers it from the RUNNER_*
# variables, runs it, and exits with 0 whatever happened.
home=${RUNNER_HOME:-/runner}

say() { printf '\033[0;34m%(%F %T)T.000  %s --- %s\033[0m\n' -1 "$1" "$2" >&2; }

register() {
  local scope=${RUNNER_ORG:-${RUNNER_REPO:-enterprises/$RUNNER_ENTERPRISE}} switches=()
  [[ $RUNNER_EPHEMERAL == true ]] && switches+=(--ephemeral)
  [[ $DISABLE_RUNNER_UPDATE == true ]] && switches+=(--disableupdate)
  [[ $RUNNER_REPO ]] || switches+=(--runnergroup "$RUNNER_GROUP")
  for _ in {1..10}; do
    ./config.sh --unattended --replace --url "${GITHUB_URL%/}/$scope" --token "$RUNNER_TOKEN" --name "$RUNNER_NAME" \
      --labels "$RUNNER_LABELS" --work "$RUNNER_WORKDIR" "${switches[@]}"
    [[ -f .runner ]] && cat .runner && echo && return
    say DEBUG 'Configuration failed. Retrying'
    sleep 1
  done
  return 1
}

await_docker() {
  [[ $DOCKER_ENABLED == true && $DISABLE_WAIT_FOR_DOCKER != true ]] || return 0
  local deadline=$((SECONDS + ${WAIT_FOR_DOCKER_SECONDS:-120}))
  until docker ps; do
    ((SECONDS < deadline)) || return 1
    sleep 1
  done
}

start() {
  [[ -d $home ]] || { say ERROR "$home should be an emptyDir mount."; return; }
  cp -R "${RUNNER_ASSETS_DIR:-/runnertmp}"/. "$home" && cd "$home" || return
  [[ $RUNNER_TOKEN ]] || { say ERROR 'RUNNER_TOKEN must be set'; return; }
  register || { say ERROR 'Configuration failed!'; return; }
  await_docker || { say NOTICE 'Docker has not become available in time.'; return; }
  unset RUNNER_NAME RUNNER_REPO RUNNER_TOKEN
  ./run.sh
}

# listener prints the process id of this installation's listener, if it runs.
listener() {
  for process in /proc/[0-9]*; do
    [[ $process/exe -ef $home/bin/Runner.Listener ]] && echo "${process#/proc/}" && return
  done
}

# The real handler first tries "config.sh remove", which needs a protocol that the simulator lacks.
stop() {
  until [[ -f $home/.runner ]]; do sleep 1; done
  local deadline=$((SECONDS + ${RUNNER_GRACEFUL_STOP_TIMEOUT:-15}))
  while ((SECONDS < deadline)) && [[ $(listener) ]]; do sleep 1; done
  [[ $(listener) ]] && kill -TERM "$(listener)"
  wait "$started"
}

# The images with a daemon of their own have a second entrypoint, which starts it first.
[[ $START_DOCKERD ]] && { sudo dockerd-entrypoint.sh dockerd & }

trap stop TERM
set -m # A job that is started in the background would otherwise ignore SIGINT, and so would every step.
start &
started=$!
set +m
wait "$started"
say NOTICE 'Runner init exited.'
exit 0
