package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMistakeDeletesNothingFromTheCache(t *testing.T) {
	for args, says := range map[string]string{
		"delete 1 --key=": "--key is empty", "delete 1x": "by id alone", "delete acme/app": "by id alone", "list --key=a": "needs a repository",
	} {
		var said strings.Builder
		assert.Equal(t, 1, Main(t.Context(), strings.Fields("paddock cache-server "+args+" --admin-addr=127.0.0.1:0"), nil, &said, &said))
		assert.Contains(t, said.String(), says)
	}
}
