package github

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestOnlyWhatGitHubCountsIsCharged(t *testing.T) {
	for _, c := range []struct {
		status int
		header http.Header
		want   bool
	}{
		{200, nil, true},
		{301, nil, true},
		{304, nil, false},
		{401, nil, false},
		{403, http.Header{"X-Ratelimit-Remaining": {"9"}}, true},
		{403, http.Header{"X-Ratelimit-Remaining": {"0"}}, false},
		{403, http.Header{"Retry-After": {"60"}}, false},
		{404, nil, true},
		{429, nil, false},
		{500, http.Header{"X-Ratelimit-Remaining": {"9"}}, true},
		{502, nil, false},
	} {
		assert.Equal(t, c.want, isCounted(&http.Response{StatusCode: c.status, Header: c.header}), c)
	}
}

// Parties ask at random intervals for ten minutes, of a budget whose steady rate is 120 a minute.
func TestEachPartyGetsWhatItAsksForOrAnEqualShare(t *testing.T) {
	rapid.Check(t, func(check *rapid.T) {
		intervals := rapid.SliceOfN(rapid.IntRange(1, 40), 1, 6).Draw(check, "intervals")
		const ticks, steady, burst = 1200, 1200, 40
		asked, granted := make([]int, len(intervals)), make([]int, len(intervals))
		synctest.Test(t, func(*testing.T) {
			b := newBudget("test", 160, time.Minute, Options{})
			for tick := range ticks {
				for i, interval := range intervals {
					if tick%interval == 0 {
						if asked[i]++; b.take(party{team: fmt.Sprint(i)}) {
							granted[i]++
						}
					}
				}
				time.Sleep(time.Second / 2)
			}
		})
		total := 0
		for i := range intervals {
			assert.GreaterOrEqual(check, granted[i], min(asked[i], steady/len(intervals))-1)
			total += granted[i]
		}
		assert.LessOrEqual(check, total, steady+burst+len(intervals)-1, "each may be one in debt")
	})
}
