package scenarios

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
	"github.com/paddock/paddock/e2e/tools"
)

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case int64:
		return lua.LNumber(value)
	case string:
		return lua.LString(value)
	}
	return table
}

// argoHealth runs the documented check with the interpreter that Argo CD uses.
func (p *pool) argoHealth() string {
	page, err := os.ReadFile(filepath.Join(tools.Root(), "docs/operating.md"))
	require.NoError(p.tm, err)
	object, err := p.read()
	require.NoError(p.tm, err)
	state := lua.NewState()
	defer state.Close()
	state.SetGlobal("obj", toLua(state, object.Object))
	require.NoError(p.tm, state.DoString(string(regexp.MustCompile("(?s)health.lua: \\|(.*?)```").FindSubmatch(page)[1])))
	return state.GetField(state.Get(-1), "status").String()
}

func TestGitOpsToolsCanReadHealth(t *testing.T) {
	forKinds(t, inMemory, func(t *testing.T, kind string) {
		tm := start(t, harness.Options{})
		resume := tm.Nodes.Pause(tm.namespace)
		p := tm.add(pool{kind: kind, replicas: 1})
		expect := func(reason v1alpha1.Reason, holds, health string) {
			p.untilReason(reason)
			conditions := p.status().Conditions
			for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
				assert.Equal(t, kind == holds, meta.IsStatusConditionTrue(conditions, kind), "%s while %s", kind, reason)
			}
			assert.Equal(t, health, p.argoHealth())
		}
		expect(v1alpha1.ReasonStarting, v1alpha1.ConditionReconciling, "Progressing")
		resume()
		expect(v1alpha1.ReasonRunnersOnline, v1alpha1.ConditionReady, "Healthy")
		p.reconfigure("image: " + nodesim.ImageMissing)
		expect(v1alpha1.ReasonImagePullFailed, v1alpha1.ConditionStalled, "Degraded")
	}, runnerSet, deployment)
}
