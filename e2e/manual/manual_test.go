package manual

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPageYieldsItsSteps(t *testing.T) {
	page := Page{Text: strings.ReplaceAll(`# Title

## First

1. A step in a list.

   ~~~sh
   one \
     --flag
   two
   ~~~

## Second

~~~console
$ three
a line
$ four
~~~

~~~yaml
# hello.yaml
jobs:
  hello:
    runs-on: [self-hosted, ci]
~~~
`, "~", "`")}
	assert.Equal(t, []string{"one --flag", "two"}, page.Section("First").Commands())
	assert.Empty(t, page.Section("Third").Commands())

	blocks := page.Section("Second").Blocks()
	require.Len(t, blocks, 2)
	assert.Equal(t, []Step{{"three", "a line"}, {"four", ""}}, blocks[0].Steps())
	assert.Empty(t, blocks[0].Comment())
	assert.Nil(t, blocks[0].RunsOn())
	assert.Equal(t, "hello.yaml", blocks[1].Comment())
	assert.Equal(t, []string{"self-hosted", "ci"}, blocks[1].RunsOn())
}

func TestOutputMayDifferOnlyInTimesAndGaps(t *testing.T) {
	step := Step{Output: "AGE   POOL\n45s   ci   ...   success"}
	assert.True(t, step.Shows("AGE POOL\n1m3s ci acme/app success\n"))
	assert.False(t, step.Shows("AGE POOL\n1m3s ci acme/app failure\n"))
	assert.False(t, step.Shows("Warning: no\nAGE POOL\n1m3s ci acme/app success\n"))
}
