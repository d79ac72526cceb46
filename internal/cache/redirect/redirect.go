// Package redirect has the script that sends the cache calls of Node actions to the cache server.
//
// The agent loads it into each action through NODE_OPTIONS. It reroutes single requests, and changes no address in the
// environment. So artifacts never meet the server, and a program that an action starts, or hands the address to, uses
// GitHub's cache rather than fail on a certificate that it does not trust.
//
// BuildKit cannot be given the server's CA. For it, the script runs a relay within the pod for as long as the step
// lasts, but only if the builder is in that pod too, so that the token never leaves the pod in clear.
// BuildKit fails if it cannot fetch a layer that it has chosen, and has no option against that. So an action that fails
// after the relay has is run once more, with the inputs that the workflow gave it.
package redirect

import (
	_ "embed"
	"encoding/json"
	"fmt"
)

// The script travels in an annotation of each pod, so its reasons stand here and it stays short. Every Node program of
// a job loads it, so it uses no syntax that Node 8 lacks.
//
//go:embed redirect.js
var script string

// Server is where the cache is.
type Server struct {
	// URL must be https.
	URL string `json:"url"`
	// CA is PEM text. If it is empty, Node's own CAs apply.
	CA string `json:"ca,omitempty"`
}

// Script is the file to name in NODE_OPTIONS, after --require.
func (s Server) Script() string {
	settings, _ := json.Marshal(s) // Plain data always encodes.
	return fmt.Sprintf("%smain(%s);\n", script, settings)
}
