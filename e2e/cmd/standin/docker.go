package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

func flagValue(args []string, prefix string) string {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, prefix); ok {
			return value
		}
	}
	return ""
}

func hostFlag(args []string) string { return flagValue(args, "--host=") }

// serveDocker is slow to start, as dockerd is, and opens its socket to one group only.
func serveDocker(ctx context.Context, host string) error {
	if err := checkPrivilege(); err != nil {
		return err
	}
	time.Sleep(2 * time.Second)
	socket := strings.TrimPrefix(host, "unix://")
	group, groupErr := strconv.Atoi(flagValue(os.Args, "--group="))
	listener, listenErr := net.Listen("unix", socket)
	if err := errors.Join(groupErr, listenErr, os.Chown(socket, 0, group), os.Chmod(socket, 0o660)); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		connection, err := listener.Accept()
		if err != nil {
			return nil //nolint:nilerr // It was told to stop.
		}
		connection.Close()
	}
}

func askDocker(host string) error {
	connection, err := net.Dial("unix", strings.TrimPrefix(host, "unix://"))
	if err != nil {
		return fmt.Errorf("cannot connect to the Docker daemon: %w", err)
	}
	return connection.Close()
}

func (s standIn) checkDocker() error {
	switch {
	case s.env["DOCKERD_IN_RUNNER"] == "true":
		return checkPrivilege()
	case s.env["DOCKER_ENABLED"] == "true":
		return askDocker(s.env["DOCKER_HOST"])
	default:
		return nil
	}
}

// checkPrivilege looks for CAP_SYS_ADMIN in the bounding set, from which sudo would take it.
func checkPrivilege() error {
	const sysAdmin = 1 << 21
	status, _ := os.ReadFile("/proc/self/status")
	bounding, _ := strconv.ParseUint(flagValue(strings.Split(string(status), "\n"), "CapBnd:\t"), 16, 64)
	if bounding&sysAdmin == 0 {
		return errors.New("dockerd needs a privileged container")
	}
	return nil
}
