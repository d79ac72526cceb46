// Command image builds Paddock's image for amd64 and arm64, into tarballs or a registry.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/paddock/paddock/e2e/image"
	"github.com/paddock/paddock/e2e/tools"
)

func main() {
	repository := flag.String("repository", "ghcr.io/paddock/paddock", "the image's name, without a tag")
	version := flag.String("version", "dev", "the tag, and what paddock version prints")
	push := flag.Bool("push", false, "push instead of writing tarballs into dist")
	flag.Parse()
	if err := run(context.Background(), *repository+":"+*version, *version, *push); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, reference, version string, push bool) error {
	archs, images := []string{"amd64", "arm64"}, map[string]v1.Image{}
	for _, arch := range archs {
		program, err := tools.CompileRelease(ctx, "linux", arch, version)
		if err != nil {
			return err
		}
		if images[arch], err = image.Operator(arch, version, program); err != nil {
			return err
		}
	}
	if push {
		fmt.Println("Pushing", reference)
		return image.Push(ctx, reference, image.Index(images, archs...))
	}
	for _, arch := range archs {
		path := filepath.Join("dist", "paddock-"+arch+".tar")
		fmt.Println("Writing", reference, "to", path)
		if err := image.Save(filepath.Join(tools.Root(), path),
			map[string]v1.Image{reference: images[arch]}); err != nil {
			return err
		}
	}
	return nil
}
