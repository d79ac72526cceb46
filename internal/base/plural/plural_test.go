package plural

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyOneIsSingular(t *testing.T) {
	assert.Equal(t, []string{"0 jobs", "1 job", "2 jobs"}, []string{Count(0, "job"), Count(1, "job"), Count(2, "job")})
	assert.Equal(t, "1 job was", Either(1, "job was", "jobs were"))
}
