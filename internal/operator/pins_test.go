package operator

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pinnedAgent matches a runner image whose tag names a version, or that has a digest.
var pinnedAgent = regexp.MustCompile(`actions-runner[\w-]*(:v?2\.\d+|(:[\w.-]+)?@sha256:)`)

// GitHub refuses each version of its agent after some months, and whoever has copied a pin then runs no job.
func TestNoDefaultAndNoExamplePinsAnAgent(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.PanicOnError)
	(&Options{}).AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) { assert.NotRegexp(t, pinnedAgent, flag.DefValue, flag.Name) })

	root, images := os.DirFS("../.."), 0
	for _, top := range []string{"README.md", "docs", "manifests"} {
		require.NoError(t, fs.WalkDir(root, top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := fs.ReadFile(root, name)
			images += strings.Count(string(text), "/actions-runner:")
			assert.Empty(t, pinnedAgent.FindAllString(string(text), -1), name)
			return err
		}))
	}
	assert.NotZero(t, images, "the search has come past some images")
}
