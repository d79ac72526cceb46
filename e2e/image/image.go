// Package image builds container images from files, without a daemon or a base image.
package image

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/paddock/paddock/e2e/tools"
)

// File is a file, a folder if its path ends in a slash, or a symbolic link.
type File struct {
	Path, Link string
	Mode       int64
	UID        int
	Data       []byte
}

// New is an image with one layer for each list of files. Its digest depends on nothing but its content.
func New(arch string, config v1.Config, layers ...[]File) (v1.Image, error) {
	image, err := mutate.ConfigFile(empty.Image,
		&v1.ConfigFile{Architecture: arch, OS: "linux", Config: config, RootFS: v1.RootFS{Type: "layers"}})
	for _, files := range layers {
		var layer v1.Layer
		if err == nil {
			layer, err = NewLayer(files)
		}
		if err == nil {
			image, err = mutate.AppendLayers(image, layer)
		}
	}
	return image, err
}

// NewLayer is a layer that several images can share.
func NewLayer(files []File) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, file := range files {
		header := &tar.Header{
			Name: file.Path, Mode: file.Mode, Uid: file.UID, Size: int64(len(file.Data)), Linkname: file.Link,
		}
		if file.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.Data); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser,
		error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}

// Operator is Paddock's image: the program and Mozilla's CA roots, run by a user that is not root.
func Operator(arch, version string, program []byte) (v1.Image, error) {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A PEM file cannot say that a root is trusted only in part.
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return New(arch, v1.Config{
		User: "65532:65532", Entrypoint: []string{"/paddock"},
		Labels: map[string]string{
			"org.opencontainers.image.source": "https://" + tools.Module, "org.opencontainers.image.version": version,
			"org.opencontainers.image.licenses": "Apache-2.0",
		},
	}, []File{
		{Path: "etc/", Mode: 0o755}, {Path: "etc/ssl/", Mode: 0o755}, {Path: "etc/ssl/certs/", Mode: 0o755},
		{Path: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Data: roots},
	}, []File{{Path: "paddock", Mode: 0o755, Data: program}})
}

// Index puts the images of several architectures under one name.
func Index(byArch map[string]v1.Image, archs ...string) v1.ImageIndex {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range archs {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: byArch[arch], Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	return index
}
