package githubsim

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// Fault stands in front of GitHub, which is next.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// When applies a fault to the requests that match.
func When(matches func(*http.Request) bool, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// InTurn puts several faults in front of GitHub. The first sees each request first.
func InTurn(faults ...Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if len(faults) == 0 {
			next.ServeHTTP(w, r)
			return
		}
		faults[0](w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			InTurn(faults[1:]...)(w, r, next)
		}))
	}
}

// IsAPI matches the REST API and the scale sets' service, and not the agents' requests.
func IsAPI(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") && !IsRegistration(r) || IsService(r)
}

// Outage fails the REST API and registration. Jobs that run go on.
func Outage() Fault {
	return When(func(r *http.Request) bool { return IsAPI(r) || IsRegistration(r) },
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, "<html>Service Unavailable</html>", http.StatusServiceUnavailable)
		})
}

// SecondaryLimit refuses API calls until the given time, and says how long that is.
func SecondaryLimit(until time.Time) Fault {
	return When(func(r *http.Request) bool { return IsAPI(r) && time.Now().Before(until) },
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(time.Until(until).Seconds()))))
			write(w, refusal(http.StatusForbidden, "You have exceeded a secondary rate limit."))
		})
}

// LostReplies carries out each API write, and then drops the connection.
func LostReplies() Fault {
	return When(func(r *http.Request) bool { return IsAPI(r) && r.Method != http.MethodGet },
		func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		})
}

// Hang never answers an API call.
func Hang() Fault {
	return When(IsAPI, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body) // Until then the server would not notice that the caller has gone.
		<-r.Context().Done()
	})
}

// RefusedTokens makes GitHub take every registration token for a wrong one.
func RefusedTokens() Fault {
	return When(IsRegistration, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Set("Authorization", remoteAuth+"wrong")
		next.ServeHTTP(w, r)
	})
}

// IsJITConfig matches the requests for a JIT config.
func IsJITConfig(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/generate-jitconfig") || strings.HasSuffix(r.URL.Path, "/generatejitconfig")
}
