#!/bin/sh
# Paddock gives a job's own container the redirect to the cluster's cache. Any other command passes unchanged.
docker=$(PATH=${PATH#*"${0%/*}":} command -v docker)
[ "${docker:-$0}" != "$0" ] || docker=/usr/bin/docker
case "$1 $*" in
create\ *' --entrypoint tail '*)
  for word; do
    case $word in *:/__w) work=${word%:/__w} ;; esac
    [ "$word" != -f ] || image=$last
    last=$word
  done
  # The daemon sees only the work directory.
  file=/etc/paddock-cache/redirect.js
  if [ -n "$work" ] && cat $file > "$work/.paddock-cache.js"; then
    own=$("$docker" inspect --format '{{range .Config.Env}}{{println .}}{{end}}' "$image" | sed -n 's/^NODE_OPTIONS=//p')
    shift
    set -- create -v "$work/.paddock-cache.js:$file:ro" -e "NODE_OPTIONS=--require $file $own" "$@"
  fi
esac
exec "$docker" "$@"
