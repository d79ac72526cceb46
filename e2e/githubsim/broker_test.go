package githubsim

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheRealAgentOutlastsItsPauseAfterAFailedPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, runner := New(), &Runner{Name: "real"}
		s.runners, s.clients["id"] = []*Runner{runner}, runner
		request := httptest.NewRequest(http.MethodPost, "/broker/session", strings.NewReader("{}"))
		request.Header.Set("Authorization", "Bearer id")
		request.Header.Set("User-Agent", "VSServices/2.324.0.0 GitHubActionsRunner-linux-x64/2.324.0")
		s.ServeHTTP(httptest.NewRecorder(), request)

		time.Sleep(time.Minute)
		assert.True(t, s.Runners("")[0].Online)
		time.Sleep(time.Minute)
		assert.False(t, s.Runners("")[0].Online)
	})
}
