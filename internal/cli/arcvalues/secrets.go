package arcvalues

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// harmlessName matches the variables that are known to hold no secret. Any other might.
	harmlessName = regexp.MustCompile(`(?i)^((https?|no|all)_proxy|tz|ssl_cert_(dir|file)|go(maxprocs|memlimit|gc)|` +
		`github_(\w+_)?url|github_app_(installation_)?id)$`)
	// secretText matches a URL with a user, a key in PEM form, and GitHub's tokens.
	secretText = regexp.MustCompile(`[^\s/]*:[^\s/]*@|://[^\s/]+@|PRIVATE KEY|gh[opsur]_\w{16,}|github_pat_`)
)

// RemoveSecrets takes out whatever is, or may be, a credential. It returns the paths of those that
// the chart would not find in its Secrets either, which whoever installs it must add again.
func RemoveSecrets(values Values) (paths []string) {
	for _, parent := range []string{"authSecret", receiver + ".secret"} {
		for key := range Get[Values](values, parent) {
			if strings.HasPrefix(key, "github_") {
				Take(values, parent+"."+key)
			}
		}
	}
	all := variables(values["env"])
	setVariables(values, slices.DeleteFunc(all, func(variable Values) bool {
		name, value := Get[string](variable, "name"), variable["value"]
		isSecret := value != nil && (!harmlessName.MatchString(name) || secretText.MatchString(fmt.Sprint(value)))
		if isSecret {
			paths = append(paths, "env."+name)
		}
		return isSecret
	}))
	return append(paths, removeSecretText(values, "")...)
}

func removeSecretText(values Values, at string) (paths []string) {
	for _, key := range sortedKeys(values) {
		if inner, isMap := values[key].(Values); isMap {
			paths = append(paths, removeSecretText(inner, at+key+".")...)
		} else if hasSecretText(values[key]) {
			delete(values, key)
			paths = append(paths, at+key)
		}
	}
	return paths
}

func hasSecretText(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasSecretText)
	case Values:
		return slices.ContainsFunc(sortedKeys(value), func(key string) bool { return hasSecretText(value[key]) })
	default:
		// An image's digest follows an @ too.
		return secretText.MatchString(strings.Replace(fmt.Sprint(value), "@sha256:", "", 1))
	}
}
