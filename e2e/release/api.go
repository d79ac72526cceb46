package release

import (
	"bytes"
	"context"
	"errors"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/paddock/paddock"

// api is the packages that another module can import, by path.
type api map[string]*types.Package

func loadAPI(ctx context.Context, source string) (api, error) {
	loaded, err := packages.Load(&packages.Config{
		Context: ctx, Dir: source, Env: goEnv(), BuildFlags: []string{"-trimpath", "-buildvcs=false"},
		Mode: packages.NeedName | packages.NeedTypes,
	}, "./...")
	public := api{}
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			public[p.PkgPath] = p.Types
		}
	}
	return public, err
}

// reasons are the values of the constants of type v1alpha1.Reason, which is what users' alerts and scripts match.
func (a api) reasons() (reasons []string) {
	for _, p := range a {
		for _, name := range p.Scope().Names() {
			c, isConstant := p.Scope().Lookup(name).(*types.Const)
			if isConstant && c.Type().String() == module+"/api/v1alpha1.Reason" {
				reasons = append(reasons, constant.StringVal(c.Val()))
			}
		}
	}
	slices.Sort(reasons)
	return reasons
}

// breaks is apidiff's list of incompatible changes.
func (a api) breaks(later api) (breaks []string) {
	defer undoMoves(a, later)()
	for _, path := range slices.Sorted(maps.Keys(a)) {
		name := strings.TrimPrefix(path, module+"/")
		if later[path] == nil {
			breaks = append(breaks, "package "+name+" is gone")
			continue
		}
		for _, change := range apidiff.Changes(a[path], later[path]).Changes {
			if !change.Compatible {
				breaks = append(breaks, "package "+name+": "+change.Message)
			}
		}
	}
	return breaks
}

// undoMoves gives each type that has moved, and left an alias behind, its old package and name until restore is called.
// Such a move breaks no caller, but apidiff tells types of other packages apart by name, and would not look inside.
func undoMoves(earlier, later api) (restore func()) {
	moved := map[*types.TypeName]types.TypeName{}
	for path, p := range later {
		for _, name := range p.Scope().Names() {
			alias, isAlias := p.Scope().Lookup(name).Type().(*types.Alias)
			if !isAlias || !earlier.defines(path, name) {
				continue
			}
			named, isNamed := types.Unalias(alias).(*types.Named)
			// A type that the earlier version had too has not moved: two types have become one.
			if !isNamed || named.Obj().Pkg() == nil || earlier.defines(named.Obj().Pkg().Path(), named.Obj().Name()) {
				continue
			}
			moved[named.Obj()] = *named.Obj()
			*named.Obj() = *types.NewTypeName(token.NoPos, p, name, named)
		}
	}
	return func() {
		for object, original := range moved {
			*object = original
		}
	}
}

func (a api) defines(path, name string) bool {
	if a[path] == nil {
		return false
	}
	object, isType := a[path].Scope().Lookup(name).(*types.TypeName)
	return isType && !object.IsAlias()
}

// encode makes one bundle of export data, which holds Kubernetes' types once instead of for each package.
// It leaves out positions, which would name folders.
func (a api) encode() ([]byte, error) {
	byPath := func(p, q *types.Package) int { return strings.Compare(p.Path(), q.Path()) }
	var data bytes.Buffer
	err := gcexportdata.WriteBundle(&data, nil, slices.SortedFunc(maps.Values(a), byPath))
	return data.Bytes(), err
}

func decodeAPI(data []byte) (api, error) {
	bundle, err := gcexportdata.ReadBundle(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{})
	decoded := api{}
	for _, p := range bundle {
		decoded[p.Path()] = p
	}
	return decoded, err
}
