// Package version says which build this is.
package version

import (
	"cmp"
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
