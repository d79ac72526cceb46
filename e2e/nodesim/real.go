package nodesim

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/e2e/agent"
)

const officialHome, summerwindAssets = "/home/runner", "/runnertmp"

// runReal runs a container's own command on this machine, with the real agent. A folder stands for the
// container's file system, and the paths in its command and its variables are mapped into that folder.
func (r *podRun) runReal(container *corev1.Container, env agent.Env) int {
	argv, installAt := slices.Concat(container.Command, container.Args), officialHome
	for i := range argv {
		argv[i] = expand(argv[i], env)
	}
	if !image(container.Image).isOfficial() {
		if installAt = summerwindAssets; len(argv) == 0 {
			argv = []string{"/bin/bash", "-c", string(agent.SummerwindEntrypoint)}
		}
		env["RUNNER_HOME"], env["RUNNER_ASSETS_DIR"] = "/runner", summerwindAssets
	}
	root, err := r.makeFileSystem(container, installAt)
	if err != nil || len(argv) == 0 {
		fmt.Fprintln(r.logs[container.Name], "the container cannot start:", err)
		return 128
	}
	mapped := pathMapper(root, container, officialHome, summerwindAssets, env["RUNNER_WORKDIR"])
	for name, value := range env {
		env[name] = mapped(value)
	}
	if installAt == officialHome {
		for i := range argv {
			argv[i] = mapped(argv[i])
		}
	}
	return r.real.Run(r.running, r.alive, root+installAt, env, r.logs[container.Name], argv...)
}

// pathMapper puts root before each mention of a mounted folder, or of one of the others.
func pathMapper(root string, container *corev1.Container, others ...string) func(string) string {
	for _, mount := range container.VolumeMounts {
		others = append(others, mount.MountPath)
	}
	others = slices.DeleteFunc(others, func(folder string) bool { return folder == "" })
	for i := range others {
		others[i] = regexp.QuoteMeta(others[i])
	}
	mention := regexp.MustCompile(`(^|[\s=:"'])(` + strings.Join(others, "|") + `)\b`)
	return func(text string) string { return mention.ReplaceAllString(text, "${1}"+root+"${2}") }
}

// makeFileSystem installs the agent as the image has it, and links each mount to its volume's folder.
func (r *podRun) makeFileSystem(container *corev1.Container, installAt string) (root string, err error) {
	if r.dir == "" {
		if r.dir, err = r.real.TempDir(); err != nil {
			return "", err
		}
	}
	root = filepath.Join(r.dir, "containers", container.Name)
	err = r.real.Install(root + installAt)
	outerFirst := func(a, b corev1.VolumeMount) int { return cmp.Compare(len(a.MountPath), len(b.MountPath)) }
	for _, mount := range slices.SortedFunc(slices.Values(container.VolumeMounts), outerFirst) {
		volume, target := filepath.Join(r.dir, "volumes", mount.Name), root+mount.MountPath
		err = errors.Join(err, r.fillVolume(mount.Name, volume),
			os.MkdirAll(filepath.Dir(target), 0o755), os.RemoveAll(target), os.Symlink(volume, target))
	}
	return root, err
}

// fillVolume writes the files of a ConfigMap or of the downward API. Every other volume starts empty.
func (r *podRun) fillVolume(name, dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, volume := range r.pod.Spec.Volumes {
		if volume.Name == name && volume.DownwardAPI != nil {
			for _, item := range volume.DownwardAPI.Items {
				text := podField(r.pod, item.FieldRef.FieldPath)
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, item.Path), []byte(text), 0o644))
			}
		}
		if volume.Name == name && volume.ConfigMap != nil {
			files, getErr := r.cluster.CoreV1().ConfigMaps(r.pod.Namespace).Get(r.running, volume.ConfigMap.Name,
				metav1.GetOptions{})
			err = errors.Join(err, getErr)
			for file, text := range files.Data {
				err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
			}
		}
	}
	return err
}
