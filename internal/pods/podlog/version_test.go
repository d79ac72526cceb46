package podlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheVersionIsTheLastThatTheAgentPrintedBeforeAJob(t *testing.T) {
	const first, second = "Current runner version: '2.324.0'\n", "Current runner version: '2.338.2'\n"
	for log, want := range map[string]string{
		listening: "", first + listening: "2.324.0", first + listening + second: "2.338.2",
		first + running + second: "2.324.0", "Current runner version: '../tokens'\n": "",
	} {
		assert.Equal(t, want, versionIn([]byte(log)), log)
	}
}
