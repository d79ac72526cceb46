package inject

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook/layout"
)

const (
	volumeDockerData    = "paddock-docker-data"
	containerDockerData = "paddock-docker-data"
	// rootlessHome holds the daemon's data. It lies beside a root daemon's, so one cache volume serves either kind.
	rootlessHome = layout.DockerDataDir + "/rootless"
	// sharedSocketDir is a second way to the runner's socket folder, since the daemon gets a /run of its own.
	sharedSocketDir = "/paddock-run"
)

// daemonUser is the runner's, so that what a job's containers write as root belongs to the job.
func (b builder) daemonUser() (user, group int64) {
	user = cmp.Or(b.RunnerUser(), layout.RunnerUID)
	own := cmp.Or(layout.Security(b.Runner()).RunAsGroup, b.PodSecurity().RunAsGroup)
	return user, cmp.Or(ptr.Deref(own, 0), user)
}

// runDockerRootless sets up Docker's rootless image, whose entrypoint starts the daemon in a user namespace.
// No process of the privileged container is root, not even its probe. It returns the daemon's address there.
func (b builder) runDockerRootless(docker *corev1.Container) (host string) {
	user, group := b.daemonUser()
	own := docker.SecurityContext
	own.RunAsUser, own.RunAsGroup, own.RunAsNonRoot = new(user), new(group), new(true)

	// The image grants its range of ids to the name rootless, which must therefore be this user's.
	metav1.SetMetaDataAnnotation(&b.pod.ObjectMeta, v1alpha1.AnnotationDockerUsers,
		fmt.Sprintf("root:x:0:0::/root:/bin/sh\nrootless:x:%d:%d::%s:/bin/sh\n", user, group, rootlessHome))
	b.addVolume(runnerpod.AnnotationVolume(v1alpha1.VolumeDockerUsers, "passwd", v1alpha1.AnnotationDockerUsers))
	mountAt(docker, corev1.VolumeMount{
		Name: v1alpha1.VolumeDockerUsers, SubPath: "passwd", MountPath: "/etc/passwd", ReadOnly: true,
	})
	if layout.MountHolding(docker, rootlessHome) == nil {
		b.addEmptyDir(volumeDockerData, corev1.EmptyDirVolumeSource{})
		mountVolume(docker, volumeDockerData, layout.DockerDataDir)
	}
	// With that, daemon.json and certs.d are read from /etc/docker, as a root daemon reads them.
	defaultEnv(docker, textVar("HOME", rootlessHome), textVar("XDG_CONFIG_HOME", "/etc"))

	socketDir := *layout.MountAt(docker, b.SocketDir())
	socketDir.MountPath = sharedSocketDir
	mountAt(docker, socketDir)
	host = "unix://" + sharedSocketDir + "/docker.sock"
	// The usual address stays, in the daemon's own /run, for the containers that mount /var/run/docker.sock.
	if !slices.Contains(docker.Args, "--host="+host) {
		docker.Args = append(docker.Args, "--host="+host)
	}
	return host
}

// prepareDockerData gives the rootless daemon a folder on a volume of the user's, which belongs to root.
// An fsGroup would do that too, but it would change the modes of the files in every cached image.
func (b builder) prepareDockerData() {
	docker := v1alpha1.FindContainer(b.Spec.InitContainers, v1alpha1.ContainerDocker).DeepCopy()
	mount := layout.MountHolding(docker, rootlessHome)
	if volume := v1alpha1.FindVolume(b.Spec, mount.Name); volume != nil && volume.EmptyDir != nil ||
		v1alpha1.FindContainer(b.Spec.InitContainers, containerDockerData) != nil {
		return
	}
	user, group := b.daemonUser()
	sidecarAt := slices.IndexFunc(b.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == docker.Name })
	b.Spec.InitContainers = slices.Insert(b.Spec.InitContainers, sidecarAt, corev1.Container{
		Name: containerDockerData, Image: docker.Image, ImagePullPolicy: docker.ImagePullPolicy,
		Command: []string{
			"/bin/sh", "-c", fmt.Sprintf("mkdir -p %[1]s && chown -h %[2]d:%[3]d %[1]s", rootlessHome, user, group),
		},
		Env: docker.Env, VolumeMounts: []corev1.VolumeMount{*mount}, Resources: docker.Resources,
		SecurityContext:          &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsNonRoot: new(false)},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	})
}
