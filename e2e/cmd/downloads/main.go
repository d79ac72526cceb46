// Command downloads writes the paddock command of a release into dist, for each platform that is named as OS/ARCH.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/e2e/download"
	"github.com/paddock/paddock/e2e/tools"
)

func main() {
	version := flag.String("version", "dev", "the release's tag, and what paddock version prints")
	flag.Parse()
	if err := run(context.Background(), *version, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, version string, platforms []string) error {
	var programs []download.Program
	for _, platform := range platforms {
		system, arch, isPair := strings.Cut(platform, "/")
		if !isPair {
			return fmt.Errorf("write the platform %q as OS/ARCH, such as darwin/arm64", platform)
		}
		fmt.Println("Compiling for", platform)
		data, err := tools.CompileRelease(ctx, system, arch, version)
		if err != nil {
			return err
		}
		programs = append(programs, download.Program{OS: system, Arch: arch, Data: data})
	}
	dist := filepath.Join(tools.Root(), "dist")
	license, err := os.ReadFile(filepath.Join(tools.Root(), "LICENSE"))
	if err := errors.Join(err, os.MkdirAll(dist, 0o755)); err != nil {
		return err
	}
	files, err := download.Files(version, license, programs)
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dist, name), data, 0o644))
	}
	return err
}
