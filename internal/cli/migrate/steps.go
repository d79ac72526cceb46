package migrate

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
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
	if p.Paddock != nil && p.Paddock.IsOfEarlierRelease() {
		p.step("Paddock is of an earlier release. See what an upgrade changes, upgrade it, and make the plan again.",
			p.paddock("doctor")+" -A")
	}
	if slices.ContainsFunc(p.plan.Findings, func(f Finding) bool { return len(f.Refusals) > 0 }) {
		p.step("Correct the manifests that would be refused, and make the plan again.")
	}
	if needsHelm {
		text, _ := yaml.Marshal(p.plan.Values) // What was decoded encodes.
		// In YAML that is written out, no line of a value stands at the margin, so none can end the text.
		p.step("Save the values for Paddock's chart.", "cat > "+valuesFile+" <<'EOF'\n"+string(text)+"EOF")
		p.step("Try the chart with those values, while ARC still runs. IMAGE names your copy of Paddock's image.",
			p.helmUpgrade(" --dry-run=server")+" > /dev/null")
	}
	if len(p.copies) > 0 && p.Namespaces[p.home] == nil {
		p.copies = slices.Insert(p.copies, 0, p.kubectl()+" create namespace "+p.home)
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
	if len(p.edits) > 0 {
		p.step("Have the pools ask for what ARC gave them. Make the same changes to your manifests.", p.edits...)
	}
	if needsHelm {
		p.step("Give Paddock's chart the values. It takes over the CRDs. With Helm 3, leave out --force-conflicts.",
			p.helmUpgrade("")+" --force-conflicts --wait")
	}
	if slices.ContainsFunc(p.plan.Namespaces, Namespace.isHeld) {
		p.step("Now that ARC has gone, hand the namespaces to Paddock.", p.applyCommand())
	}
	if slices.ContainsFunc(p.leaving, (*Controller).hasReceiver) {
		p.step("Check that GitHub's webhook reaches Paddock's receiver, and has its secret. Events are lost until " +
			"then, so raise the minReplicas of each autoscaler that follows them until its queued jobs have run.")
	}
	p.step("Check the result. ARC's idle runners go at once, and its busy ones after their jobs.",
		p.paddock("doctor")+" -A", p.paddock("status")+" -A")
}

func (c *Controller) hasReceiver() bool {
	return arcvalues.Get[bool](c.values, "githubWebhookServer.enabled")
}

func (p *planner) applyCommand() string {
	words := append([]string{p.paddock("migrate"), "--apply"}, p.Teams...)
	if p.OptIn != v1alpha1.DefaultOptInValue {
		words = append(words, "--opt-in-value="+quoted(p.OptIn))
	}
	return strings.Join(words, " ")
}

func (p *planner) planRemoval(c *Controller) {
	const effect = "Running jobs go on, and queued ones wait."
	if c.flux.Name != "" {
		p.step("Stop Flux from putting ARC back. Suspend its HelmRelease in Git too.", fmt.Sprintf(
			`%s -n %s patch helmrelease %s --type=merge -p '{"spec": {"suspend": true}}'`,
			p.kubectl(), quoted(c.flux.Namespace), quoted(c.flux.Name)))
	}
	if c.HelmRelease != "" {
		named, file := quoted(c.HelmRelease)+" -n "+c.Namespace, quoted(c.HelmRelease+"-values.saved.yaml")
		p.step("Save ARC's values for the way back. They may hold a credential.",
			fmt.Sprintf("(umask 077; %s get values %s -o yaml > %s)", p.helm(), named, file))
		// Helm 4's own --wait can end while the controller still runs, with or without an error.
		p.step(fmt.Sprintf("Remove ARC's controller %s. Helm keeps the CRDs. %s", c, effect),
			p.deleteController(c), fmt.Sprintf("%s uninstall %s", p.helm(), named))
		return
	}
	caution := "First stop whatever syncs it. Do not delete its manifests as a whole, since its CRDs would take " +
		"every pool along."
	if c.parent != "" {
		caution = fmt.Sprintf("Do not uninstall the release %s, which may hold pools too, and take ARC out of its "+
			"chart before its next upgrade.", c.parent)
	}
	p.step(fmt.Sprintf("Remove ARC's controller %s. %s %s", c, caution, effect), p.deleteController(c, c.remove...))
}

// deleteController is a command that returns once the controller's pods have gone.
func (p *planner) deleteController(c *Controller, others ...string) string {
	return fmt.Sprintf("%s -n %s delete --cascade=foreground %s", p.kubectl(), c.Namespace,
		strings.Join(append([]string{"deployment/" + c.Name}, others...), " "))
}

func (p *planner) helmUpgrade(mode string) string {
	name, flags := "--install paddock", `--create-namespace --set image.repository="$IMAGE"`
	if p.Paddock != nil {
		name, flags = quoted(p.Paddock.HelmRelease()), "--reset-then-reuse-values"
	}
	return fmt.Sprintf("%s upgrade%s %s manifests/chart -n %s %s -f %s --take-ownership",
		p.helm(), mode, name, p.home, flags, valuesFile)
}
