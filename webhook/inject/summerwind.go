package inject

import (
	"strconv"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/webhook/layout"
)

// Summerwind's entrypoint insists on a token, and runs config.sh with it. That refuses to register a second time, which
// the entrypoint ignores: it goes on as soon as the file .runner is there. So an init container leaves that file.
const (
	placeholderToken = "not-a-token"
	envDockerUser    = "PADDOCK_DOCKER_USER"

	// Paddock has to choose a rootless daemon's user before it can see the image's.
	checkImageScript = `home=${RUNNER_HOME:-` + layout.RunnerDir + `} assets=${RUNNER_ASSETS_DIR:-/runnertmp}
user=$(id -u)
if ! [ -f "$assets/config.sh" ]; then
  echo "The image has no agent in $assets." >&2
  exit 1
fi
if [ "$user" != 0 ] && [ "$user" != "${` + envDockerUser + `:-$user}" ]; then
  echo "The image's user is not that of rootless Docker. Set the pod's securityContext.runAsUser to $user." >&2
  exit 1
fi
`
	// The agent writes beside its programs, where the image's user may not.
	registerSummerwindScript = checkImageScript + beforeConfigScript + `copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R "$assets/bin" "$assets"/*.sh "$copy"
[ ! -f "$assets/.env" ] || cp "$assets/.env" "$copy"
cd "$copy"
./config.sh
cp .runner .credentials* "$home"`
	// The agent replaces this file with the one in its JIT config.
	markRegisteredScript = checkImageScript + `echo '{}' > "$home/.runner"`
)

// prepareSummerwind has the image's entrypoint find its runner registered, with a token or with a JIT config.
func (b builder) prepareSummerwind() {
	setEnv(b.Runner(), textVar(envToken, placeholderToken))
	script := markRegisteredScript
	if b.Config.UsesToken() {
		script = registerSummerwindScript
	} else {
		b.referToJITSecret()
	}
	prepare := b.scriptContainer(v1alpha1.ContainerPrepare, script)
	if b.Config.UsesToken() {
		b.giveToken(prepare)
	}
	if b.isRootless() {
		user, _ := b.daemonUser()
		setEnv(prepare, textVar(envDockerUser, strconv.FormatInt(user, 10)))
	}
}
