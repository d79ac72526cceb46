package migrate

import (
	"regexp"
	"strings"
)

func (r Request) kubectl() string { return r.program("kubectl", "--context") }
func (r Request) helm() string    { return r.program("helm", "--kube-context") }

// paddock has the flags behind its subcommand, which owns them.
func (r Request) paddock(subcommand string) string {
	return r.program("paddock "+subcommand, "--context")
}

// program aims a command at the cluster that the plan was made from.
func (r Request) program(name, contextFlag string) string {
	if r.Kubeconfig != "" {
		name += " --kubeconfig=" + quoted(r.Kubeconfig)
	}
	if r.Context != "" {
		name += " " + contextFlag + "=" + quoted(r.Context)
	}
	return name
}

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

// quoted makes one word of text that anyone who can edit an annotation may have written.
func quoted(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
