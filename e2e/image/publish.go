package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Push uploads an index with the credentials of "docker login".
func Push(ctx context.Context, reference string, index v1.ImageIndex) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	return remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

// Save writes a tarball that "docker load", "ctr images import" and "kind load image-archive" take.
func Save(path string, byReference map[string]v1.Image) error {
	tagged := map[name.Tag]v1.Image{}
	for reference, image := range byReference {
		tag, err := name.NewTag(reference)
		if err != nil {
			return fmt.Errorf("image name %q: %w", reference, err)
		}
		tagged[tag] = image
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return tarball.MultiWriteToFile(path, tagged)
}
