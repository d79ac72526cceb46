package sheet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANameStaysTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]Field{
		"build (linux-x64, a=b)": "build (linux-x64, a=b)", "Größe 日本": "Größe 日本", "": "",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"\t=1": "' =1", "\r\n=1": "'  =1", "\u00a0=1": "'\u00a0=1", `"=1`: `'"=1`,
		"a;=1;b; -2": "a;'=1;b;' -2", "a\x1b[2J": "a [2J",
	} {
		assert.Equal(t, want, Text(name))
	}
}
