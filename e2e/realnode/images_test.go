//go:build realnode

package realnode

import (
	_ "embed" // For the script.
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/require"

	"github.com/paddock/paddock/e2e/agent"
	"github.com/paddock/paddock/e2e/hooks"
	"github.com/paddock/paddock/e2e/image"
	"github.com/paddock/paddock/e2e/tools"
)

// No registry can be reached, so the images are made of this machine's programs, laid out as the published ones are.
const (
	summerwindImage = "local.test/summerwind/actions-runner:ubuntu-24.04"
	// oldSummerwindImage has hooks 0.7 where the one above has 0.8.
	oldSummerwindImage = "local.test/summerwind/actions-runner:v2.324.0-ubuntu-22.04"
	dindRunnerImage    = "local.test/summerwind/actions-runner-dind:ubuntu-24.04"
	officialImage      = "local.test/actions/actions-runner:stable"
	// derivedImage has the official image's files, and none of its variables.
	derivedImage  = "local.test/tools:7"
	dockerImage   = "local.test/docker:dind"
	rootlessImage = "local.test/docker:dind-rootless"
	busyboxImage  = "local.test/busybox:1"
	// webImage serves its files on port 80. Only Docker pulls it.
	webImage = registryAddress + "/web:1"
	// jobImage can run Node actions.
	jobImage      = registryAddress + "/job:1"
	operatorImage = "local.test/paddock"
	version       = "v0.0.0-node"

	runnerUID = 1001
)

// machinePrograms go into the images.
var (
	dockerPrograms   = []string{"docker", "dockerd", "docker-proxy", "docker-init", "containerd", "containerd-shim-runc-v2", "runc"}
	rootlessPrograms = []string{"rootlesskit", "rootlesskit-docker-proxy", "slirp4netns", "newuidmap", "newgidmap", "ip", "nsenter"}
	machinePrograms  = slices.Concat([]string{"busybox", "bash", "tar", "ldd", "sudo", "openssl", "update-ca-certificates"}, dockerPrograms, rootlessPrograms)
)

// layer collects files by their path in the image.
type layer struct {
	testing.TB
	files map[string]image.File
}

func newLayer(t testing.TB) layer { return layer{t, map[string]image.File{}} }

func (l layer) put(file image.File) layer {
	file.Path = strings.TrimPrefix(file.Path, "/")
	if top, _, inFolder := strings.Cut(file.Path, "/"); inFolder && slices.Contains([]string{"bin", "sbin", "lib", "lib64"}, top) {
		file.Path = "usr/" + file.Path
	}
	l.files[file.Path] = file
	return l
}

func (l layer) text(name string, mode int64, content string) layer {
	return l.put(image.File{Path: name, Mode: mode, Data: []byte(content)})
}

func (l layer) copy(from, to string) layer {
	data, err := os.ReadFile(from)
	require.NoError(l, err)
	return l.put(image.File{Path: to, Mode: 0o755, Data: data})
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// withLibraries copies files to the same path, with the shared libraries that they load.
func (l layer) withLibraries(files ...string) layer {
	for _, file := range files {
		l.copy(file, file).librariesOf(file)
	}
	return l
}

func (l layer) librariesOf(file string) {
	output, _ := exec.Command("ldd", file).Output() // It fails for a script or a static program.
	for _, match := range libraryPath.FindAllStringSubmatch(string(output), -1) {
		if strings.HasPrefix(match[1], "/lib") || strings.HasPrefix(match[1], "/usr/lib") {
			l.copy(match[1], match[1])
		}
	}
}

func (l layer) programs(names ...string) layer {
	for _, name := range names {
		file, err := exec.LookPath(name)
		require.NoError(l, err)
		l.copy(file, "bin/"+name).librariesOf(file)
	}
	return l
}

func (l layer) setuid(names ...string) layer {
	for _, name := range names {
		program := l.files["usr/bin/"+name]
		program.Mode |= 0o4000
		l.put(program)
	}
	return l
}

func (l layer) glob(pattern string) []string {
	files, _ := filepath.Glob(pattern)
	require.NotEmpty(l, files, pattern)
	return files
}

func (l layer) build() v1.Layer {
	var files []image.File
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		files = append(files, l.files[name])
	}
	built, err := image.NewLayer(files)
	require.NoError(l, err)
	return built
}

func busyboxLayer(t testing.TB) v1.Layer {
	t.Helper()
	l := newLayer(t).programs("busybox").text("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nrunner:x:1001:1001::/home/runner:/bin/sh\n")
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		l.put(image.File{Path: "usr/" + dir + "/", Mode: 0o755})
		l.files[dir] = image.File{Path: dir, Link: "usr/" + dir}
	}
	l.put(image.File{Path: "tmp/", Mode: 0o1777}).put(image.File{Path: "run/", Mode: 0o755}).put(image.File{Path: "var/run", Link: "/run"})
	applets, err := exec.Command("busybox", "--list").Output()
	require.NoError(t, err)
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			l.put(image.File{Path: "bin/" + applet, Link: "busybox"})
		}
	}
	return l.build()
}

// systemLayer has what the agent and its scripts need, with Docker's client, sudo and an empty CA store.
func systemLayer(t testing.TB, installation string) v1.Layer {
	t.Helper()
	l := newLayer(t).programs("bash", "ldd", "sudo", "openssl", "update-ca-certificates", "docker").
		text("bin/ldconfig", 0o755, agent.LdconfigShim).copy(tools.Path("hooks"), "bin/hooks")
	for _, file := range append(l.glob(installation+"/bin/*.so"), installation+"/bin/Runner.Listener") {
		l.librariesOf(file)
	}
	l.withLibraries(slices.Concat(l.glob("/usr/lib/*/libssl.so.3"), l.glob("/usr/libexec/sudo/sudoers.so"), l.glob("/usr/lib/*/security/pam_permit.so"))...)
	return l.setuid("sudo").text("etc/sudoers", 0o440, "runner ALL=(ALL:ALL) NOPASSWD:ALL\nroot ALL=(ALL:ALL) ALL\n").
		text("etc/pam.d/other", 0o644, "auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n").
		text("etc/ca-certificates.conf", 0o644, "").text("etc/ssl/certs/ca-certificates.crt", 0o644, "").
		put(image.File{Path: "usr/lib/ssl/certs", Link: "/etc/ssl/certs"}).
		put(image.File{Path: "home/runner/", Mode: 0o777, UID: runnerUID}).build()
}

// nodeScript sends the container hooks to their stand-in, and an action to the real Node, which its pool must mount.
const nodeScript = `#!/bin/sh
case $1 in */index.js) exec /bin/hooks "$@" ;; esac
PATH=/opt/gnu:$PATH exec "$GITHUB_WORKSPACE/../../` + nodeMount + `/bin/node" "$@"
`

// actionsLayer has what Node and the cache's client need of an image.
func actionsLayer(t testing.TB) v1.Layer {
	t.Helper()
	tar, err := exec.LookPath("tar")
	require.NoError(t, err)
	l := newLayer(t).copy(tar, "opt/gnu/tar").text("etc/nsswitch.conf", 0o644, "hosts: files dns\n")
	l.librariesOf(tar)
	l.librariesOf(nodeProgram(t))
	return l.build()
}

func agentLayer(t testing.TB, installation, dir string) v1.Layer {
	t.Helper()
	l := newLayer(t)
	require.NoError(t, fs.WalkDir(os.DirFS(installation), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			l.copy(filepath.Join(installation, name), path.Join(dir, name))
		}
		return err
	}))
	for _, folder := range []string{"/externals/", "/externals/node20/", "/externals/node20/bin/"} {
		l.put(image.File{Path: dir + folder, Mode: 0o755, UID: runnerUID})
	}
	return l.put(image.File{Path: dir + "/externals/node20/bin/node", Mode: 0o755, Data: []byte(nodeScript), UID: runnerUID}).build()
}

// The daemon needs no firewall, since no container leaves the pod. Debian's still writes a key, which newer ones do not.
const dockerdConfig = `{"iptables": false, "storage-driver": "vfs", "insecure-registries": ["` + registryAddress + `"], "deprecated-key-path": "/tmp/key.json"}`

//go:embed dockerd-entrypoint.sh
var dockerdEntrypoint string

func dockerLayer(t testing.TB) v1.Layer {
	t.Helper()
	return newLayer(t).programs(dockerPrograms...).
		text("etc/docker/daemon.json", 0o644, dockerdConfig).text("bin/dockerd-entrypoint.sh", 0o755, dockerdEntrypoint).build()
}

func rootlessLayer(t testing.TB) v1.Layer {
	t.Helper()
	const ids = "rootless:100000:65536\n"
	return newLayer(t).programs(rootlessPrograms...).setuid("newuidmap", "newgidmap").
		text("etc/passwd", 0o644, "root:x:0:0::/root:/bin/sh\nrootless:x:1000:1000::/home/rootless:/bin/sh\n").
		text("etc/subuid", 0o644, ids).text("etc/subgid", 0o644, ids).put(image.File{Path: "run/user/", Mode: 0o1777}).build()
}

func buildImages(t testing.TB) map[string]v1.Image {
	t.Helper()
	installation := t.TempDir()
	require.NoError(t, agent.CopyInstallation(installation))
	busybox, system, docker, actions := busyboxLayer(t), systemLayer(t, installation), dockerLayer(t), actionsLayer(t)
	official, summerwind := agentLayer(t, installation, "home/runner"), agentLayer(t, installation, "runnertmp")

	build := func(config v1.Config, layers ...v1.Layer) v1.Image {
		config.Env = append(config.Env, "PATH=/usr/local/sbin:/usr/bin", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
		built, err := image.New(runtime.GOARCH, config)
		require.NoError(t, err)
		built, err = mutate.AppendLayers(built, append([]v1.Layer{busybox}, layers...)...)
		require.NoError(t, err)
		return built
	}
	groups := func(docker string) layer {
		return newLayer(t).text("etc/group", 0o644, "root:x:0:\nrunner:x:1001:\ndocker:x:"+docker+":runner\n")
	}
	officialFiles := groups("123").text("home/runner/k8s/index.js", 0o644, string(hooks.SharedVolume)).
		text("home/runner/k8s-novolume/index.js", 0o644, string(hooks.NoVolume)).build()
	buildSummerwind := func(version hooks.Version, env []string, more ...v1.Layer) v1.Image {
		files := groups("121").text("runnertmp/k8s/index.js", 0o644, string(version)).text("bin/entrypoint.sh", 0o755, string(agent.SummerwindEntrypoint))
		return build(v1.Config{User: "runner", Entrypoint: []string{"/bin/bash", "-c"}, Cmd: []string{"entrypoint.sh"}, Env: append(env, "HOME=/home/runner")},
			append([]v1.Layer{system, summerwind, files.build()}, more...)...)
	}
	program, err := tools.CompileRelease(t.Context(), "linux", runtime.GOARCH, version)
	require.NoError(t, err)
	operator, err := image.Operator(runtime.GOARCH, version, program)
	require.NoError(t, err)
	return map[string]v1.Image{
		summerwindImage:    buildSummerwind(hooks.NoVolume, nil, actions),
		oldSummerwindImage: buildSummerwind(hooks.SharedVolume, nil),
		dindRunnerImage:    buildSummerwind(hooks.NoVolume, []string{"START_DOCKERD=true"}, docker),
		officialImage: build(v1.Config{
			User: "runner", WorkingDir: "/home/runner", Env: []string{"RUNNER_MANUALLY_TRAP_SIG=1", "ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT=1"},
		}, system, official, officialFiles, actions),
		jobImage:                      build(v1.Config{}, actions),
		derivedImage:                  build(v1.Config{User: "runner"}, system, official, officialFiles),
		dockerImage:                   build(v1.Config{Entrypoint: []string{"dockerd-entrypoint.sh"}}, docker, groups("999").build()),
		rootlessImage:                 build(v1.Config{User: "rootless", Entrypoint: []string{"dockerd-entrypoint.sh"}}, docker, groups("999").build(), rootlessLayer(t)),
		webImage:                      build(v1.Config{Cmd: []string{"httpd", "-f", "-h", "/"}}),
		busyboxImage:                  build(v1.Config{Cmd: []string{"sleep", "2147483647"}}),
		operatorImage + ":" + version: operator,
	}
}
