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
// Policy allowed the old name, so the client does not go on to the new one. To follow a move, find a *MovedError with
// errors.As, check To against policy, and make the same call again with To. That call can report a further move.
// Only ListRunners, FindRunner and RemoveRunner follow by themselves, because draining is always allowed.
type MovedError struct {
	From, To string
}

func (e *MovedError) Error() string {
	return fmt.Sprintf("GitHub has renamed or transferred %s to %s", e.From, e.To)
}

// relocation is a redirect to another repository, which the transport has not followed.
type relocation struct {
	from string
	// target is the path of the repository below the API's address. GitHub gives it by id.
	target string
}

func (r *relocation) Error() string { return "redirected from " + r.from + " to " + r.target }

var repositoryPath = regexp.MustCompile(`/(repos/[^/]+/[^/]+|repositories/\d+)/actions/`)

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
