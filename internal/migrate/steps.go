package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/arcvalues"
)

const valuesFile = "paddock-values.yaml"

// Step is one thing to do, with the commands for a POSIX shell that do it.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands"`
}

func (p *planner) step(text string, commands ...string) {
	p.plan.Steps = append(p.plan.Steps, Step{text, append([]string{}, commands...)})
}

// planSteps puts all that needs ARC's objects before its removal, since the plan cannot be made again afterwards.
func (p *planner) planSteps() {
	isDue := func(n Namespace) bool { return !n.IsCurrent }
	needsHelm := len(p.plan.Values) > 0 || p.Paddock == nil
	if len(p.plan.Namespaces)+len(p.leaving) == 0 {
		return
	}
	if slices.ContainsFunc(p.plan.Findings, func(f Finding) bool { return len(f.Refusals) > 0 }) {
		p.step("Correct the manifests that would be refused, and make the plan again.")
	}
	if needsHelm {
		text, _ := yaml.Marshal(p.plan.Values) // What was decoded encodes.
		// In YAML that is written out, no line of a value stands at the margin, so none can end the text.
		p.step("Save the values for Paddock's chart.", "cat > "+valuesFile+" <<'EOF'\n"+string(text)+"EOF")
	}
	if len(p.copies) > 0 && p.Namespaces[p.home] == nil {
		p.copies = slices.Insert(p.copies, 0, "kubectl create namespace "+p.home)
	}
	if len(p.copies) > 0 {
		p.step("Copy ARC's Secrets for Paddock.", p.copies...)
	}
	if slices.ContainsFunc(p.plan.Namespaces, isDue) {
		p.step("Label and annotate the namespaces. ARC ignores both.", p.applyCommand())
	}
	for _, c := range p.leaving {
		p.planRemoval(c)
	}
	if needsHelm {
		p.planHelm()
	}
	if slices.ContainsFunc(p.plan.Namespaces, Namespace.isHeld) {
		p.step("Now that ARC has gone, hand the namespaces to Paddock.", p.applyCommand())
	}
	if arcvalues.Get[bool](p.plan.Values, "githubWebhookServer.enabled") {
		p.step("Check that GitHub's webhook reaches the receiver, and has its secret.")
	}
	p.step("Check the result. ARC's idle runners go at once, and its busy ones after their jobs.",
		"paddock doctor -A", "paddock status -A")
}

func (p *planner) applyCommand() string {
	words := append([]string{"paddock migrate --apply"}, p.Teams...)
	if p.OptIn != v1alpha1.DefaultOptInValue {
		words = append(words, "--opt-in-value="+quoted(p.OptIn))
	}
	return strings.Join(words, " ")
}

// copySecret never shows the data. The names are those of objects, so they need no quotes.
func (p *planner) copySecret(c *Controller, from, to, label string) {
	p.copies = append(p.copies, fmt.Sprintf(`kubectl -n %s get secret %s -o jsonpath='`+
		`{"apiVersion: v1\nkind: Secret\nmetadata: {name: %s, labels: {%s}}\ndata: "}{.data}' | `+
		`kubectl -n %s apply --server-side -f -`, c.Namespace, from, to, label, p.home))
}

func (p *planner) planRemoval(c *Controller) {
	const effect = "Running jobs go on, and queued ones wait."
	if c.Release != "" {
		p.step(fmt.Sprintf("Remove ARC's controller %s. Helm keeps the CRDs. %s", c, effect),
			fmt.Sprintf("helm uninstall %s -n %s --cascade=foreground --wait", quoted(c.Release), c.Namespace))
		return
	}
	p.step(fmt.Sprintf("Remove ARC's controller %s, and first stop whatever syncs it. Do not delete its manifests "+
		"as a whole, since its CRDs would take every pool along. %s", c, effect),
		fmt.Sprintf("kubectl -n %s delete --cascade=foreground %s", c.Namespace,
			strings.Join(append([]string{"deployment/" + c.Name}, c.remove...), " ")))
}

func (p *planner) planHelm() {
	const flags = " -f " + valuesFile + " --take-ownership --force-conflicts --wait"
	const olderHelm = " With Helm 3, leave out --force-conflicts."
	if p.Paddock != nil {
		p.step("Give Paddock the values that it lacks."+olderHelm, fmt.Sprintf(
			"helm upgrade %s manifests/chart -n %s --reuse-values%s", quoted(p.Paddock.Release), p.home, flags))
		return
	}
	p.step("Install Paddock, which takes over the CRDs. IMAGE names your copy of its image."+olderHelm, fmt.Sprintf(
		`helm upgrade --install paddock manifests/chart -n %s --create-namespace%s --set image.repository="$IMAGE"`,
		p.home, flags))
}

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

// quoted makes one word of text that anyone who can edit an annotation may have written.
func quoted(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
