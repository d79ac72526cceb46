package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (a api) Import(path string) (*types.Package, error) { return a[path], nil }

// compile checks packages of one file each, in order. A package's path is its name.
func compile(t *testing.T, sources ...string) api {
	t.Helper()
	compiled, files := api{}, token.NewFileSet()
	for _, source := range sources {
		file, err := parser.ParseFile(files, "", "package "+source, 0)
		require.NoError(t, err)
		config := types.Config{Importer: compiled}
		compiled[file.Name.Name], err = config.Check(file.Name.Name, files, []*ast.File{file}, nil)
		require.NoError(t, err)
	}
	return compiled
}

func TestGoAPIBreaks(t *testing.T) {
	const (
		record      = "type Record struct{ Failures int }; func (Record) Active() bool { return true }"
		pool        = "pool; " + record
		user        = `user; import "pool"; func Read() []pool.Record { return nil }`
		alias       = `pool; import "core"; type Record = core.Record`
		aliasToMemo = `pool; import "core"; type Record = core.Memo`
	)
	moved := func(old, replacement string) []string {
		return []string{"core; " + strings.Replace(record, old, replacement, 1), alias, user}
	}
	for name, change := range map[string]struct {
		later []string
		// want is part of the only break, or empty if there is none.
		want string
	}{
		"nothing":              {[]string{pool, user}, ""},
		"an addition":          {[]string{pool + "; func New() {}", user, "extra"}, ""},
		"a removed name":       {[]string{pool, "user"}, "package user: Read: removed"},
		"a removed package":    {[]string{pool}, "package user is gone"},
		"another signature":    {[]string{pool, "user; func Read() {}"}, "Read: changed"},
		"a move":               {moved("", ""), ""},
		"a move less a field":  {moved("Failures int", ""), "Record.Failures: removed"},
		"a move less a method": {moved("Active", "active"), "Record.Active: removed"},
		"a move to a new name": {
			[]string{"core; " + strings.ReplaceAll(record, "Record", "Memo"), aliasToMemo, user}, "",
		},
		"a copy for an alias": {
			[]string{"core; " + record, pool, strings.ReplaceAll(user, "pool", "core")}, "Read: changed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			exported, err := compile(t, pool, user).encode()
			require.NoError(t, err)
			released, err := decodeAPI(exported)
			require.NoError(t, err)
			later := compile(t, change.later...)
			breaks := released.breaks(later)
			if change.want == "" {
				assert.Empty(t, breaks)
			} else if assert.Len(t, breaks, 1) {
				assert.Contains(t, breaks[0], change.want)
			}
			assert.Empty(t, compile(t, change.later...).breaks(later), "the next release meets the types as they were")
		})
	}
}
