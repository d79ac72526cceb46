package arcvalues

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const receiver = "githubWebhookServer"

func (c *conversion) convertReceiver() {
	c.mergeEnv()
	ports := slices.DeleteFunc(Get[[]any](c.Values, receiver+".service.ports"), func(port any) bool {
		fields, _ := port.(Values)
		target, _ := Take(fields, "targetPort").(string) // Each leads to the receiver.
		return target == "metrics-port"
	})
	if len(ports) > 0 {
		Set(c.Values, receiver+".service.ports", ports)
	}
	for _, host := range itemsOf(c.Values, receiver+".ingress.hosts") {
		convertPaths(host)
	}
}

// convertPaths brings an Ingress's host to today's form, and aims at the receiver what led to ARC's webhook server.
func convertPaths(host Values) {
	var paths, extra []any
	for _, item := range itemsOf(host, "extraPaths") {
		if name := Take(item, "backend.serviceName"); name != nil {
			port, by := Take(item, "backend.servicePort"), "name"
			if _, isNumber := port.(json.Number); isNumber {
				by = "number"
			}
			Set(item, "backend.service", Values{"name": name, "port": Values{by: port}})
		}
		if strings.HasSuffix(Get[string](item, "backend.service.name"), "github-webhook-server") {
			Take(item, "backend")
			paths = append(paths, withPathType(item))
		} else {
			extra = append(extra, withPathType(item))
		}
	}
	for _, path := range Get[[]any](host, "paths") {
		if item, isMap := path.(Values); isMap {
			paths = append(paths, withPathType(item))
		} else {
			paths = append(paths, withPathType(Values{"path": path}))
		}
	}
	for key, list := range map[string][]any{"paths": paths, "extraPaths": extra} {
		if delete(host, key); len(list) > 0 {
			host[key] = list
		}
	}
}

// withPathType gives a path the type that it had before Kubernetes asked for one.
func withPathType(path Values) Values {
	if isEmpty(path["pathType"]) {
		path["pathType"] = "ImplementationSpecific"
	}
	return path
}

// mergeEnv gives the operator the webhook server's variables too.
func (c *conversion) mergeEnv() {
	const path = receiver + ".env"
	if !Get[bool](c.Values, receiver+".enabled") {
		c.drop(path, "the receiver is off")
		return
	}
	added, all := variables(Take(c.Values, path)), variables(c.Values["env"])
	byName := map[string]Values{}
	for _, variable := range slices.Backward(all) {
		byName[Get[string](variable, "name")] = variable
	}
	for _, variable := range added {
		name := Get[string](variable, "name")
		switch own := byName[name]; {
		case own != nil && fmt.Sprint(own) != fmt.Sprint(variable):
			c.note(path, "%s is left out: the receiver shares the operator's variables, and env sets it too", name)
		case own == nil && isCredentialVariable(name):
			c.note(path, "%s is left out: it would replace the operator's own credential", name)
		case own == nil:
			all, byName[name] = append(all, variable), variable
		}
	}
	if len(added) > 0 {
		setVariables(c.Values, all)
	}
}

func isCredentialVariable(name string) bool {
	return name == "GITHUB_TOKEN" || strings.HasPrefix(name, "GITHUB_APP_") ||
		strings.HasPrefix(name, "GITHUB_BASICAUTH_")
}

// variables reads either form of env, as a list.
func variables(env any) (list []Values) {
	byName, _ := env.(Values)
	for _, name := range sortedKeys(byName) {
		if list = append(list, Values{"name": name}); byName[name] != nil {
			list[len(list)-1]["value"] = fmt.Sprint(byName[name])
		}
	}
	return append(list, itemsOf(Values{"env": env}, "env")...)
}

func setVariables(values Values, all []Values) {
	delete(values, "env")
	for _, variable := range all {
		values["env"] = append(Get[[]any](values, "env"), variable)
	}
}
