package v1alpha1

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestParseConfigTakesWhatPeopleWrite(t *testing.T) {
	for _, text := range []string{
		"repository: acme/app\nlabels: [a]",
		`{"repository": "acme/app", "labels": ["a"]}`,
		"\ufeff# ours\r\n---\r\nrepository: acme/app\r\nlabels:\r\n- a\r\n",
		"{\n\t\"repository\": \"acme\\/app\",\n\t\"labels\": [\"a\"], \"group\": null\n}",
		"repository: acme/app\nlabels: [a]\n---\n",
	} {
		config, err := ParseConfig(text)
		require.NoError(t, err, text)
		assert.Equal(t, &RunnerConfig{Repository: "acme/app", Labels: []string{"a"}}, config)
	}
}

func TestParseConfigNamesTheMistake(t *testing.T) {
	bomb := "a: &a [x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\nlabels: [*b,*b,*b,*b,*b,*b,*b,*b,*b]"
	for text, want := range map[string]string{
		" \n":                                       "is missing or empty",
		"lables: [a]":                               `unknown field "lables"; the known fields are enterprise, organization,`,
		"Repository: acme/app":                      `unknown field "Repository"`,
		"workVolumeClaimTemplate: {size: 1}":        `unknown field "workVolumeClaimTemplate.size"`,
		"group: a\ngroup: b":                        `key "group" already set`,
		`{"group": "a", "group": "b"}`:              `duplicate field "group"`,
		"labels: [22.04]":                           "quote text that looks like a number",
		"labels: a":                                 "in labels; write a list",
		"labels: [a":                                "not valid YAML or JSON",
		"group: a\n---\nlabels: [a]":                "several YAML documents",
		bomb:                                        "alias on line 2",
		strings.Repeat("#", MaxConfigBytes+1):       "shorten it to 32768",
		"volumeSizeLimit: 1e2000000000":             "exponent",
		`{"volumeSizeLimit": "1e-2000000000"}`:      "exponent",
		`{"volumeSizeLimit": "1\u0065-2000000000"}`: "in volumeSizeLimit; write a quantity",
		`{"volumeSizeLimit": "1e-2000000000", "volumeSizeLimit": 1}`:      "exponent",
		"{\"volumeSizeLimit\": \"1e-2000000000\u00a0\"}":                  "exponent",
		"jobPodTemplate: {resources: {limits: {value: '1e-2000000000'}}}": "jobPodTemplate.resources.limits[value]",
		"volumeSizeLimit: '" + strings.Repeat("7", 30000) + "'":           "at most 64 characters",
		"acme/app": "is not a set of fields",
	} {
		_, err := ParseConfig(text)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParseConfig(f *testing.F) {
	f.Add("repository: acme/app\nlabels: [a, b]\nvolumeSizeLimit: 1Gi")
	f.Add(`{"organization": "acme", "containerMode": "kubernetes", "workVolumeClaimTemplate": {"resources": {"requests": {"storage": 1}}}}`)
	f.Add("a: &a [*a]")
	f.Add("workVolumeClaimTemplate: {resources: {requests: {}}}")
	f.Fuzz(func(t *testing.T, text string) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{AnnotationConfig: text}}}
		findings := ValidatePod(pod, Policy{})
		config, err := ParseConfig(text)
		if err != nil {
			require.NotEmpty(t, findings.Errors)
			return
		}
		if encoded := config.Annotation(); len(encoded) <= MaxConfigBytes {
			again, err := ParseConfig(encoded)
			require.NoError(t, err)
			require.True(t, equality.Semantic.DeepEqual(config, again), "%s comes back as %s", encoded, again.Annotation())
		}
	})
}

func TestAllowedScopes(t *testing.T) {
	for _, c := range []struct {
		patterns        string
		allowed, denied []string
	}{
		{"", nil, []string{"acme", "acme/app", "enterprises/big"}},
		{"acme", []string{"ACME"}, []string{"acme/app", "acme2", "enterprises/acme"}},
		{"Acme/*", []string{"acme/app"}, []string{"acme", "acmes/app"}},
		{"acme/web-*,\nother/*-a-*\t enterprises/big", []string{"acme/web-", "acme/web-x", "other/x-a-y", "enterprises/big"}, []string{"acme/webx", "other/-a", "big"}},
		{"* */*", []string{"any", "any/thing"}, []string{"enterprises/big"}},
		{"a?me acme/[a-z]pp ab*ba", nil, []string{"acme", "acme/app", "aba"}},
	} {
		for _, scope := range c.allowed {
			assert.True(t, ParseAllowedScopes(c.patterns).Allows(ParseScope(scope)), "%q allows %s", c.patterns, scope)
		}
		for _, scope := range c.denied {
			assert.False(t, ParseAllowedScopes(c.patterns).Allows(ParseScope(scope)), "%q denies %s", c.patterns, scope)
		}
	}
}

func TestFlavorGoesByTheImagesPath(t *testing.T) {
	for image, want := range map[string]ImageFlavor{
		"ghcr.io/actions/actions-runner":                                             FlavorOfficial,
		"mirror:5000/ghcr/actions/actions-runner:2@sha256:abcd":                      FlavorOfficial,
		"summerwind/actions-runner:latest":                                           FlavorSummerwind,
		"ghcr.io/my-actions/actions-runner":                                          FlavorSummerwind,
		"ghcr.io/actions-runner-controller/actions-runner-controller/actions-runner": FlavorSummerwind,
	} {
		assert.Equal(t, want, (&RunnerConfig{}).Flavor(image), image)
	}
	assert.Equal(t, FlavorOfficial, (&RunnerConfig{ImageFlavor: FlavorOfficial}).Flavor("derived"))
}
