package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
)

// MovedError says that a repository has been renamed or transferred. Both names are owner/name, in lower case.
//
// Policy allowed the old name, so the client does not go on to the new one unless Follow is asked to.
// Only ListRunners, FindRunner and RemoveRunner follow by themselves, because draining is always allowed.
type MovedError struct {
	From, To string
	// Denial, if set, is why policy does not allow the new name.
	Denial string
}

func (e *MovedError) Error() string {
	text := fmt.Sprintf("GitHub has renamed or transferred %s to %s", e.From, e.To)
	if e.Denial != "" {
		text += ", and " + e.Denial
	}
	return text
}

// Follow makes a call about a scope. If that is a repository which has moved, it returns the new name, and makes the
// call again under that name unless there is a denial for it. The second call can report a further move.
func Follow[T any](
	scope v1alpha1.Scope, denial func(to string) string, call func(v1alpha1.Scope) (T, error),
) (result T, movedTo string, err error) {
	result, err = call(scope)
	moved, hasMoved := errors.AsType[*MovedError](err)
	if !hasMoved {
		return result, "", err
	}
	if moved.Denial = denial(moved.To); moved.Denial == "" {
		result, err = call(v1alpha1.NewScope(v1alpha1.ScopeRepository, moved.To))
	}
	return result, moved.To, err
}

// relocation is a redirect to another repository, which the transport has not followed.
type relocation struct {
	from string
	// target is the path of the repository below the API's address. GitHub gives it by id.
	target string
}

func (r *relocation) Error() string { return "redirected from " + r.from + " to " + r.target }

var repositoryPath = regexp.MustCompile(`/(repos/[^/]+/[^/]+|repositories/\d+)/(actions/|check-runs|commits/)`)

// relocationOf is nil for a redirect that names no other repository.
func relocationOf(from, to *url.URL) *relocation {
	before := repositoryPath.FindStringSubmatch(strings.ToLower(from.Path))
	after := repositoryPath.FindStringSubmatch(strings.ToLower(to.Path))
	if before == nil || after == nil || before[1] == after[1] {
		return nil
	}
	return &relocation{from: strings.TrimPrefix(before[1], "repos/"), target: after[1]}
}

// followsMoves is true of the requests that concern only runners which are there already.
func followsMoves(request *http.Request) bool {
	p, _ := partyOf(request)
	return p.purpose == forLists || p.purpose == forOneRunner
}

// explain turns the failure of a request into an *Error or a *MovedError.
func (c *Client) explain(ctx context.Context, err error) error {
	moved, ok := errors.AsType[*relocation](err)
	if !ok {
		return AsError(err)
	}
	found, err := getPage(ctx, c, moved.target, func(wire *gogithub.Repository) ([]string, bool) {
		scope := v1alpha1.NewScope(v1alpha1.ScopeRepository, wire.GetFullName())
		return []string{scope.Name}, scope.IsValid()
	})
	if err != nil {
		return err
	}
	return &MovedError{From: moved.from, To: found.items[0]}
}
