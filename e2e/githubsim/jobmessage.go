package githubsim

import (
	"strconv"

	"github.com/google/uuid"
)

// EnvHold is the variable of a job's last step that has the address to wait at.
const EnvHold = "HOLD_URL"

const (
	holdScript = `if command -v curl >/dev/null; then exec curl -fsS "$` + EnvHold + `"; else exec wget -qO- "$` +
		EnvHold + `"; fi`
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

// Step is a script, or an action that is a container image.
type Step struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	Name      string `json:"name"`
	Condition string `json:"condition"`
	Reference struct {
		Type  string `json:"type"`
		Image string `json:"image,omitempty"`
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
}

const mappingType = 2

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

func (j *Job) message(base string) JobMessage {
	message := JobMessage{
		MessageType: MessageJob, JobID: j.guid, Name: j.name(), Plan: object{"planId": j.guid},
		Timeline: object{"id": j.guid},
		Resources: object{"endpoints": []object{{
			"name": "SystemVssConnection", "url": base + "/run/",
			"authorization": object{"scheme": "OAuth", "parameters": object{"AccessToken": unsignedToken}},
		}}},
		Variables: map[string]variable{
			"system.github.job": {"build"}, "system.github.results_endpoint": {base},
			"DistributedTask.AllowRunnerContainerHooks": {"true"},
		},
		ContextData: object{"github": object{"t": mappingType, "d": []object{
			{"k": "repository", "v": j.Repository}, {"k": "run_id", "v": strconv.FormatInt(j.ID, 10)},
			{"k": "server_url", "v": base},
		}}},
		Steps: []Step{},
	}
	if j.Container != "" {
		message.Container = mapping(pair{"image", j.Container})
	}
	if j.Service != "" {
		message.Services = &Services{mappingType, []service{{"service", mapping(pair{"image", j.Service})}}}
	}
	for i, script := range j.Steps {
		message.Steps = append(message.Steps, newStep("step"+strconv.Itoa(i), "script", pair{"script", script}))
	}
	if j.Duration != 0 {
		message.Steps = append(message.Steps, j.holdStep(base+"/hold/"+j.guid))
	}
	return message
}

func (j *Job) holdStep(address string) Step {
	step := newStep("hold", "script", pair{"script", holdScript})
	if j.ContainerStep != "" {
		step = newStep("hold", "containerRegistry", pair{"entryPoint", "wget"}, pair{"args", "-qO- " + address})
		step.Reference.Image = j.ContainerStep
	}
	step.Environment = mapping(pair{EnvHold, address})
	return step
}
