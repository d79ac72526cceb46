package github

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAgentsUndocumentedFieldsCountOnlyIfTheyAreUnderstood(t *testing.T) {
	for text, want := range map[string]Runner{
		`{"id": 7}`: {ID: 7},
		`{"status": "online", "busy": true, "version": "2.338.2"}`: {Online: true, HasStatus: true, Busy: true, Version: "2.338.2"},
		`{"status": "Offline", "busy": null, "version": null}`:     {HasStatus: true},
		`{"status": 0, "busy": {}, "version": [2, 338]}`:           {},
	} {
		var found agent
		require.NoError(t, json.Unmarshal([]byte(text), &found))
		assert.Equal(t, want, found.runner(), text)
	}
}
