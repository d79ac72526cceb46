package githubsim

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// EnvHold is the variable of a job's last step that has the address to wait at.
const EnvHold = "HOLD_URL"

const (
	holdScript = `if command -v curl >/dev/null; then exec curl -fsS "$` + EnvHold + `"; else exec wget -qO- "$` +
		EnvHold + `"; fi`
	usesPrefix = "uses: "
	// The agent needs a token that parses as a JWT, and checks no more.
	unsignedToken = "eyJ0eXAiOiJKV1QiLCJhbGciOiJub25lIn0.eyJpc3MiOiJ0ZXN0In0."
)

// JobMessage is what an agent gets when it acquires a job.
type JobMessage struct {
	MessageType string              `json:"messageType"`
	JobID       string              `json:"jobId"`
	Name        string              `json:"jobDisplayName"`
	Plan        object              `json:"plan"`
	Timeline    object              `json:"timeline"`
	Resources   object              `json:"resources"`
	Variables   map[string]variable `json:"variables"`
	ContextData object              `json:"contextData"`
	Container   *Mapping            `json:"jobContainer,omitempty"`
	Services    *Services           `json:"jobServiceContainers,omitempty"`
	Steps       []Step              `json:"steps"`
}

// Services are a job's service containers, by name.
type Services struct {
	Type int       `json:"type"`
	Map  []service `json:"map"`
}

type service struct {
	Key   string   `json:"key"`
	Value *Mapping `json:"value"`
}

type variable struct {
	Value string `json:"value"`
}

// Step is a script, an action in the workspace, or an action that is a container image.
type Step struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	Name      string `json:"name"`
	Condition string `json:"condition"`
	Reference struct {
		Type  string `json:"type"`
		Image string `json:"image,omitempty"`
		// An action in the workspace has these two.
		RepositoryType string `json:"repositoryType,omitempty"`
		Path           string `json:"path,omitempty"`
	} `json:"reference"`
	Environment *Mapping `json:"environment,omitempty"`
	Inputs      *Mapping `json:"inputs"`
}

// Mapping is a YAML mapping of a workflow file, as the agent gets it.
type Mapping struct {
	Type int    `json:"type"`
	Map  []pair `json:"map"`
}

type pair struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// list, if set, is sent in place of Value.
	list []string
}

const sequenceType, mappingType = 1, 2

func (p pair) MarshalJSON() ([]byte, error) {
	if p.list != nil {
		return json.Marshal(object{"key": p.Key, "value": object{"type": sequenceType, "seq": p.list}})
	}
	return json.Marshal(object{"key": p.Key, "value": p.Value})
}

func mapping(pairs ...pair) *Mapping { return &Mapping{mappingType, pairs} }

// Get returns a key's value, or nothing.
func (m *Mapping) Get(key string) string {
	if m != nil {
		for _, p := range m.Map {
			if p.Key == key {
				return p.Value
			}
		}
	}
	return ""
}

func newStep(name, kind string, inputs ...pair) Step {
	step := Step{Type: "action", ID: uuid.NewString(), Name: name, Condition: "success()", Inputs: mapping(inputs...)}
	step.Reference.Type = kind
	return step
}

// Uses is a step that runs the action at a path from the workspace. Each input is NAME=VALUE.
func Uses(path string, inputs ...string) string {
	return strings.Join(append([]string{usesPrefix + path}, inputs...), "\n")
}

func isAction(step string) bool { return strings.HasPrefix(step, usesPrefix) }

func parseStep(name, text string) Step {
	if !isAction(text) {
		return newStep(name, "script", pair{Key: "script", Value: text})
	}
	lines, inputs := strings.Split(text, "\n"), []pair{}
	for _, line := range lines[1:] {
		key, value, _ := strings.Cut(line, "=")
		inputs = append(inputs, pair{Key: key, Value: value})
	}
	step := newStep(name, "repository", inputs...)
	step.Reference.RepositoryType, step.Reference.Path = "self", strings.TrimPrefix(lines[0], usesPrefix)
	return step
}

// runtimeToken is signed only for a job with an action, since that takes time and no other step sees the token.
func (j *Job) runtimeToken(base string) string {
	if !slices.ContainsFunc(j.Steps, isAction) {
		return unsignedToken
	}
	repositoryID := int(crc32.ChecksumIEEE([]byte(j.Repository)))
	return Issuer{base + issuerPath}.Token(repositoryID, "refs/heads/"+j.branch())
}

func (j *Job) message(base string) JobMessage {
	server := base
	if j.IsOfGitHubCom {
		server = "https://github.com"
	}
	message := JobMessage{
		MessageType: MessageJob, JobID: j.guid, Name: j.name(), Plan: object{"planId": j.guid},
		Timeline: object{"id": j.guid},
		Resources: object{"endpoints": []object{{
			"name": "SystemVssConnection", "url": base + "/run/",
			"authorization": object{"scheme": "OAuth", "parameters": object{"AccessToken": j.runtimeToken(base)}},
			"data":          object{"ResultsServiceUrl": base + "/", "CacheServerUrl": base + "/tenant/"},
		}}},
		Variables: map[string]variable{
			"system.github.job": {"build"}, "system.github.results_endpoint": {base},
			"DistributedTask.AllowRunnerContainerHooks": {"true"},
		},
		ContextData: object{"github": object{"t": mappingType, "d": []object{
			{"k": "repository", "v": j.Repository}, {"k": "run_id", "v": strconv.FormatInt(j.ID, 10)},
			{"k": "server_url", "v": server},
		}}},
		Steps: []Step{},
	}
	if j.IsOfGitHubCom {
		message.Variables["actions_uses_cache_service_v2"] = variable{"true"}
	}
	if j.Container != "" {
		message.Container = mapping(pair{Key: "image", Value: j.Container})
	}
	if j.Service != "" {
		container := mapping(pair{Key: "image", Value: j.Service})
		if j.ServicePort != "" {
			container.Map = append(container.Map, pair{Key: "ports", list: []string{j.ServicePort}})
		}
		message.Services = &Services{mappingType, []service{{"service", container}}}
	}
	for i, text := range j.Steps {
		message.Steps = append(message.Steps, parseStep("step"+strconv.Itoa(i), text))
	}
	if j.Duration != 0 {
		message.Steps = append(message.Steps, j.holdStep(base+"/hold/"+j.guid))
	}
	return message
}

func (j *Job) holdStep(address string) Step {
	step := newStep("hold", "script", pair{Key: "script", Value: holdScript})
	if j.ContainerStep != "" {
		step = newStep("hold", "containerRegistry",
			pair{Key: "entryPoint", Value: "wget"}, pair{Key: "args", Value: "-qO- " + address})
		step.Reference.Image = j.ContainerStep
	}
	step.Environment = mapping(pair{Key: EnvHold, Value: address})
	return step
}
