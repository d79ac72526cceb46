// Package version says which build this is.
package version

import (
	"cmp"
	"regexp"
	"runtime/debug"
)

// release is set by the linker in images.
var release string

// String is the release, or else the module version that "go install" recorded.
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(release, module, "unknown")
}

// UserAgent names this build as name/version. GitHub's runner agent aborts unless both parts are HTTP tokens.
var UserAgent = userAgent(String())

var outsideToken = regexp.MustCompile(`[^A-Za-z0-9.+_-]`)

func userAgent(version string) string {
	return "paddock/" + cmp.Or(outsideToken.ReplaceAllString(version, ""), "unknown")
}
