package nodesim

import (
	"cmp"
	"regexp"

	"github.com/paddock/paddock/e2e/githubsim"
)

var pinnedVersion = regexp.MustCompile(`2\.\d+\.\d+`)

// versionOf is the agent in an image. One whose name pins none follows GitHub's releases.
func versionOf(name image) string {
	return cmp.Or(pinnedVersion.FindString(string(name)), githubsim.NewestVersion)
}
