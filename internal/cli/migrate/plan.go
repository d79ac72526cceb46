package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
	"github.com/paddock/paddock/internal/model/policy"
)

// Plan holds no credential. The JSON form is the output of "paddock migrate -o json".
type Plan struct {
	Controllers []Controller `json:"controllers"`
	Namespaces  []Namespace  `json:"namespaces"`
	// Values are for Paddock's chart. For an installation that exists, they are only what it lacks.
	Values   arcvalues.Values `json:"values"`
	Notes    []string         `json:"notes"`
	Findings []Finding        `json:"findings"`
	Steps    []Step           `json:"steps"`
}

// Request says what is to move.
type Request struct {
	// Settings are the operator's defaults. Their OptIn picks the installation.
	policy.Settings
	// Teams are the namespaces that move. Empty means all.
	Teams []string
	// Kubeconfig and Context are those that were named, if any.
	Kubeconfig, Context string
}

type planner struct {
	*Survey
	Request
	plan *Plan
	// asked holds the Teams.
	asked sets.Set[string]
	// leaving are the controllers that are removed, and home is Paddock's namespace.
	leaving []*Controller
	home    string
	// copies are the commands that keep ARC's Secrets for Paddock.
	copies []string
	// edits are those that have pools ask for what ARC gave them.
	edits []string
}

// NewPlan fails only if those teams cannot move without the others.
func NewPlan(survey *Survey, request Request, now time.Time) (*Plan, error) {
	p := &planner{Survey: survey, Request: request, asked: sets.New(request.Teams...), plan: &Plan{
		Controllers: append([]Controller{}, survey.Controllers...), Namespaces: []Namespace{}, Notes: []string{},
		Findings: []Finding{}, Steps: []Step{},
	}}
	if err := p.chooseControllers(); err != nil {
		return nil, err
	}
	for _, name := range p.namespacesOf("") {
		p.plan.Namespaces = append(p.plan.Namespaces, p.planNamespace(p.Namespaces[name], now))
	}
	p.planValues()
	p.keepRoot()
	p.keepSharedScopes()
	p.keepAccountTokens()
	p.examineObjects()
	p.planSteps()
	return p.plan, nil
}

func (p *planner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

// namespacesOf are those with objects of that mode, or of any.
func (p *planner) namespacesOf(mode Mode) []string {
	hasMode := func(object client.Object) bool { return mode == "" || modeOf(object) == mode }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Namespaces)), func(name string) bool {
		return p.Namespaces[name].DeletionTimestamp != nil || !slices.ContainsFunc(p.Objects[name], hasMode)
	})
}

func (p *planner) labelOf(namespace string) string {
	return p.Namespaces[namespace].Labels[v1alpha1.LabelOptIn]
}

func (p *planner) hasOptedIn(namespace string) bool { return p.labelOf(namespace) == p.OptIn }

func (p *planner) moves(namespace string) bool {
	isAsked := len(p.Teams) == 0 || p.asked.Has(namespace)
	return isAsked && slices.Contains([]string{"", policy.StaysWithARC, p.OptIn}, p.labelOf(namespace))
}

// moving are the objects of the namespaces that move.
func (p *planner) moving() (objects []client.Object) {
	for _, n := range p.plan.Namespaces {
		if n.Moves {
			objects = append(objects, p.Objects[n.Name]...)
		}
	}
	return objects
}

func (p *planner) legacyControllerOf(namespace string) *Controller {
	for i := range p.Controllers {
		if c := &p.Controllers[i]; c.Mode == Legacy && c.serves(namespace) {
			return c
		}
	}
	return nil
}

func (p *planner) chooseControllers() error {
	all := p.namespacesOf("")
	for _, team := range p.Teams {
		if _, isThere := slices.BinarySearch(all, team); !isThere {
			return fmt.Errorf("namespace %s has none of ARC's objects; those that do are: %s", team,
				strings.Join(all, ", "))
		}
	}
	inMode := map[Mode][]string{Legacy: p.namespacesOf(Legacy), ScaleSets: p.namespacesOf(ScaleSets)}
	for i := range p.Controllers {
		c := &p.Controllers[i]
		served := inMode[c.Mode]
		if at, isThere := slices.BinarySearch(served, c.Watches); isThere {
			served = served[at : at+1]
		} else if c.Watches != "" {
			served = nil
		}
		if len(p.Teams) > 0 && !slices.ContainsFunc(served, p.moves) {
			continue
		}
		isStranded := func(name string) bool {
			return !p.moves(name) && (p.labelOf(name) == "" || p.labelOf(name) == policy.StaysWithARC)
		}
		if j := slices.IndexFunc(served, isStranded); j >= 0 {
			return fmt.Errorf("ARC's controller %s serves every namespace, so %s would be left without one; "+
				"move them all at once, or first give each team that stays a controller "+
				"that watches only its namespace", c, served[j])
		}
		p.leaving = append(p.leaving, c)
	}
	return nil
}

func (p *planner) examineObjects() {
	settings := p.Settings
	settings.ProvideServiceAccount = true // The values see to that.
	const image = "image.actionsRunnerRepositoryAndTag"
	settings.DefaultImage = cmp.Or(arcvalues.Get[string](p.plan.Values, image),
		arcvalues.Get[string](p.current(), image), settings.DefaultImage)
	for _, n := range p.plan.Namespaces {
		rules := settings.Of(n.after(p.Namespaces[n.Name])).Policy
		for _, object := range p.Objects[n.Name] {
			if !n.Moves || !isWritten(object) {
				continue
			}
			finding := examine(object, rules)
			finding.Differences = append(finding.Differences, p.withoutToken(object, settings.DefaultImage)...)
			if len(finding.Refusals)+len(finding.Differences) > 0 {
				p.plan.Findings = append(p.plan.Findings, finding)
			}
		}
	}
}
