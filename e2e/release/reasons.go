package release

import (
	"context"
	"errors"
	"go/constant"
	"go/types"
	"strings"

	"golang.org/x/tools/go/packages"
)

// reasonNames are the values of the constants of type v1alpha1.Reason, which is what users' alerts and scripts match.
func reasonNames(ctx context.Context, source string) (names []string, _ error) {
	loaded, err := packages.Load(&packages.Config{
		Context: ctx, Dir: source, Env: goEnv(), BuildFlags: []string{"-trimpath", "-buildvcs=false"},
		Mode: packages.NeedName | packages.NeedTypes,
	}, "./api/...")
	for _, p := range loaded {
		for _, problem := range p.Errors {
			err = errors.Join(err, problem)
		}
		for _, name := range p.Types.Scope().Names() {
			c, isConstant := p.Types.Scope().Lookup(name).(*types.Const)
			if isConstant && strings.HasSuffix(c.Type().String(), "/api/v1alpha1.Reason") {
				names = append(names, constant.StringVal(c.Val()))
			}
		}
	}
	return names, err
}
