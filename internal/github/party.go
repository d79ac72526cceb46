package github

import (
	"context"
	"net/http"
)

// purpose sets a team's requests apart, so that no kind of them can starve another.
type purpose int

const (
	forJobs purpose = iota
	forLists
	forTokens
	// forConfigs is the making of a JIT config, which has been paced at the gate.
	forConfigs
	// forOneRunner is a look-up or a removal, for which a drain is waiting.
	forOneRunner
	// forFollowUp is a re-run or a check run, and the reading that leads to one.
	forFollowUp
)

// party is who pays for a request.
type party struct {
	team    string
	purpose purpose
}

type partyKey struct{}

// as marks the requests that are made with ctx as this client's team's, for that purpose.
func (c *Client) as(ctx context.Context, purpose purpose) context.Context {
	return context.WithValue(ctx, partyKey{}, party{c.team, purpose})
}

// partyOf reports false for the minting of an App's token, which serves all parties and which GitHub counts apart.
func partyOf(request *http.Request) (party, bool) {
	p, ok := request.Context().Value(partyKey{}).(party)
	return p, ok
}
