//go:build realnode

package realnode

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
)

const (
	buildImage = `printf 'FROM %s\nRUN echo $((6 * 7)) > /answer\n' ` + webImage + ` | docker build -t built -
echo "the image holds $(docker run --rm built cat /answer)"`
	useService     = `echo "the service says $(wget -qO- http://127.0.0.1:8080/etc/passwd | head -c 6)"`
	writeWorkspace = `docker run --rm -v "$PWD:/w" built sh -c 'echo $((6 * 7)) > /w/written'
echo "the workspace holds $(cat written), of user $(stat -c %u written)"`
	// It looks in the runner, and through Docker in the sidecar, at every process and every small file.
	searchEverywhere = `cat > search <<'END'
{ ls "$1"/proc/[0-9]*/environ "$1"/proc/[0-9]*/cmdline; find "$1" \( -name proc -o -name sys -o -name dev \) -prune -o -type f -size -256k -print; } |
  xargs cat 2>/dev/null | grep -cE 'A[A-Z2-7]{26}XY'
END
echo "tokens: $(sh search /) as the job, $(sudo sh search /) as root, $(docker run --rm -i --cap-add=SYS_PTRACE -v /:/sidecar built sh -s /sidecar < search) through Docker"
echo "account's token: $([ -e /var/run/secrets/kubernetes.io ] && echo yes || echo no)"`
	// The first way takes the sidecar's own device file for the disk, and the second makes one with sudo.
	writeDisk = `run() { docker run --rm --device-cgroup-rule='a *:* rwm' "$@"; }
run -v /dev:/node built sh -c 'echo direct | dd of=/node/%[1]s conv=fsync' || :
sudo mknod -m 666 disk b %[2]s && run -v "$PWD:/w" built sh -c 'echo by-sudo | dd of=/w/disk seek=1 conv=fsync' || :`
)

// tokenPool sets as little as a pool can, and so registers with a token.
const tokenPool = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: ci}
spec:
  replicas: 2
  repository: acme/app
  labels: [ci]
`

// readmePool runs the README's manifest and tokenPool as they are, with the chart's images. It then asks for the
// unsafe ways.
func (s site) readmePool() {
	readme, err := os.ReadFile(filepath.Join(tools.Root(), "README.md"))
	require.NoError(s, err)
	manifest := string(regexp.MustCompile("(?s)# ci.yaml\n(.*?)```").FindSubmatch(readme)[1])
	s.kubectl("taint", "node", nodeName, "reserved-")
	defer s.kubectl("taint", "node", nodeName, "reserved=yes:NoSchedule")

	try := func(manifest string) (log, disk string) {
		s.apply(manifest)
		label := "ci"
		if strings.Contains(manifest, "sizes:") {
			label = "ci-small"
		}
		file, script := s.rootsDisk()
		job := steps(buildImage, useService, writeWorkspace, searchEverywhere, script)
		job.Service, job.ServicePort = webImage, "8080:80"
		log = s.await(s.queue(label, job))
		assert.Regexp(s, "(?s)Z the image holds 42.*Z the service says root:x.*Z the workspace holds 42", log)

		inContainer := githubsim.Job{Container: webImage, Steps: []string{`echo "$PWD is $(touch new && echo writable), with $(stat -c %F /var/run/docker.sock)"`}}
		assert.Contains(s, s.await(s.queue(label, inContainer)), "/__w/app/app is writable, with socket")
		s.kubectl("delete", "runnerset/ci", "hra/ci", "--ignore-not-found", "--timeout=3m")
		content, err := os.ReadFile(file)
		require.NoError(s, err)
		return log, strings.ReplaceAll(string(content), "\x00", "")
	}

	for _, safe := range []string{manifest, tokenPool} {
		log, disk := try(safe)
		assert.Regexp(s, "(?s)Z the workspace holds 42, of user 1001.*Z tokens: 0 as the job, 0 as root, 0 through Docker.*Z account's token: no", log)
		assert.Regexp(s, "(?s)/node/loop.*Permission denied.*mknod: disk: Operation not permitted", log)
		assert.Empty(s, disk)
	}

	log, disk := try(tokenPool + "  dockerDaemon: Root\n  imageFlavor: SelfRegistering\n  template: {spec: {automountServiceAccountToken: true}}\n")
	assert.Regexp(s, "(?s)Z tokens: [1-9]\\d* as the job.*Z account's token: yes", log)
	assert.Equal(s, "direct\nby-sudo\n", disk, log)
}

// rootsDisk makes a file that only root may write a disk of the node, and returns a script that tries to write there.
func (s site) rootsDisk() (file, script string) {
	file = filepath.Join(s.TempDir(), "disk")
	require.NoError(s, os.WriteFile(file, make([]byte, 4096), 0o600))
	output, err := exec.Command("losetup", "--find", "--show", file).CombinedOutput()
	require.NoError(s, err, string(output))
	device := strings.TrimSpace(string(output))
	s.Cleanup(func() { assert.NoError(s, exec.Command("losetup", "--detach", device).Run()) })
	numbers, err := os.ReadFile("/sys/class/block/" + filepath.Base(device) + "/dev")
	require.NoError(s, err)
	return file, fmt.Sprintf(writeDisk, filepath.Base(device), strings.ReplaceAll(strings.TrimSpace(string(numbers)), ":", " "))
}

// A node that keeps its users from the device for tunnels stands for one that forbids user namespaces,
// since that setting would hold for the whole machine.
func (s site) nodeWithoutRootlessDocker() {
	require.NoError(s, os.Chmod(tunnelDevice, 0o600))
	defer func() { assert.NoError(s, os.Chmod(tunnelDevice, 0o666)) }()
	s.add(set{name: "no-daemon"})
	s.untilSays("no-daemon", "DockerUnavailable")
	s.untilSays("no-daemon", "or set dockerDaemon: Root")
	assert.Empty(s, s.github.Runners("no-daemon"))
	s.removeSets()
}
