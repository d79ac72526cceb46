package hash

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func ofJSON(text string) string { return Value(json.RawMessage(text)) }

// The digests are stored in clusters. These are what sha256sum gives for the joined parts and the pruned JSON.
func TestDigestsStayAsTheyAre(t *testing.T) {
	assert.Equal(t, "59b271ae1bbc", Strings(12, "a", "b"))
	assert.Equal(t, "c99a3ff52e", ofJSON(`{"b": 9007199254740993, "c": {"d": null}, "a": [{"e": {}}]}`))
}

func TestWhatIsEmptyCountsOnlyWhereItMeansSomething(t *testing.T) {
	for text, counts := range map[string]bool{
		`{"resources": {}}`: false, `{"metadata": {"creationTimestamp": null}}`: false,
		`{"emptyDir": {}}`: true, `{"namespaceSelector": {}}`: true, `{"args": []}`: true, `{"enabled": false}`: true,
	} {
		assert.Equal(t, counts, ofJSON(text) != ofJSON("{}"), text)
	}
	assert.NotEqual(t, Strings(10, "ab", "c"), Strings(10, "a", "bc"))
}

func TestShortenedNamesStayValidAndDistinct(t *testing.T) {
	long := "team-.-" + strings.Repeat("x", 20)
	assert.Equal(t, long, Shorten(long, len(long)))
	assert.Regexp(t, "^team-[0-9a-f]{5}$", Shorten(long, 13))
	assert.Len(t, Shorten(long, 20), 20)
	assert.NotEqual(t, Shorten(long+"a", 20), Shorten(long+"b", 20))
}
