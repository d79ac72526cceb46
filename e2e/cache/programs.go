// Package cache tests the cache server with the real clients and a real S3 service. It needs no cluster.
package cache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/tools"
)

// Server is a process of paddock cache-server.
type Server struct {
	*cluster.Process
	Addr, MetricsAddr, AdminAddr string
}

// StartServer has its log in dir.
func StartServer(ctx context.Context, dir string, env []string, args ...string) (*Server, error) {
	if err := tools.Build(ctx, "paddock", ".", "."); err != nil {
		return nil, err
	}
	s := &Server{Addr: cluster.FreeAddress(), MetricsAddr: cluster.FreeAddress(), AdminAddr: cluster.FreeAddress()}
	command := exec.Command(tools.Path("paddock"), append([]string{
		"cache-server", "--addr", s.Addr, "--metrics-addr", s.MetricsAddr, "--admin-addr", s.AdminAddr,
	}, args...)...)
	command.Env = append([]string{}, env...) // No credential or proxy of this machine's.
	var err error
	if s.Process, err = cluster.StartProcess(command, filepath.Join(dir, cluster.Port(s.Addr)+".log")); err != nil {
		return nil, err
	}
	return s, s.WaitUntil(ctx, func() error {
		return errors.Join(dial(s.Addr), dial(s.MetricsAddr), dial(s.AdminAddr))
	})
}

func dial(address string) error {
	connection, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return connection.Close()
}

// Bucket is the name of the one that StartS3 makes.
const Bucket = "cache"

// StartS3 runs SeaweedFS in dir, and returns the variables that lead to it.
func StartS3(ctx context.Context, dir string) (_ *cluster.Process, env []string, _ error) {
	if err := tools.Install(ctx, "weed"); err != nil {
		return nil, nil, err
	}
	const user, password = "paddock", "only-for-tests"
	address := cluster.FreeAddress()
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-volume.max=30", "-volume.minFreeSpace=0",
		"-filer.localSocket=" + dir + "/f",
		"-s3", "-s3.port=" + cluster.Port(address), "-s3.port.iceberg=0", "-s3.localSocket=" + dir + "/s",
	}
	for _, port := range []string{
		"s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port",
		"filer.port.grpc",
	} {
		args = append(args, "-"+port+"="+cluster.Port(cluster.FreeAddress()))
	}
	env = []string{
		"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=" + password, "AWS_ENDPOINT_URL=http://" + address,
	}
	command := exec.Command(tools.Path("weed"), args...)
	command.Dir, command.Env = dir, env
	process, err := cluster.StartProcess(command, filepath.Join(dir, "weed.log"))
	if err != nil {
		return nil, nil, err
	}
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(user, password, ""), MaxRetries: 1})
	if err != nil {
		return process, nil, err
	}
	makeBucket := func() error { return client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) }
	write := func() error {
		_, err := client.PutObject(ctx, Bucket, "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err
	}
	// It takes one write at once, and holds up the next for the first 20 seconds of its life.
	takesData := func() error { return errors.Join(write(), write()) }
	if err := process.WaitUntil(ctx, makeBucket); err != nil {
		return process, nil, err
	}
	return process, env, process.WaitUntil(ctx, takesData)
}

// InstallAction puts the action, with GitHub's clients from npm, into the bin folder, and returns its folder.
func InstallAction(ctx context.Context) (string, error) {
	if err := tools.Install(ctx, "node"); err != nil {
		return "", err
	}
	source, dir := filepath.Join(tools.Root(), "e2e", "cache", "action"), tools.Path(".packages/cache-action")
	const script = `mkdir -p "$2" && cd "$2" && cp "$1"/* . && { cmp -s package-lock.json installed ||
		{ npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier && cp package-lock.json installed; }; }`
	node, err := filepath.EvalSymlinks(tools.Path("node"))
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(ctx, "sh", "-c", script, "sh", source, dir)
	command.Env = append(os.Environ(), "PATH="+filepath.Dir(node)+":"+os.Getenv("PATH"))
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install the action's packages: %w\n%s", err, output)
	}
	return dir, nil
}
