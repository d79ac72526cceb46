package why

import "github.com/paddock/paddock/internal/model/condition"

// Headline is an answer in one sentence.
type Headline struct {
	Sentence string
	Tone     Tone
}

// Tone says whether that is good news.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Bad     Tone = "bad"
	Unsure  Tone = "unsure"
	Neutral Tone = "neutral"
)

// ToneOf is that of a pool's state.
func ToneOf(state condition.State) Tone {
	switch {
	case state.IsReady():
		return Good
	case state.Reason.NeedsAction():
		return Bad
	default:
		return Unsure
	}
}

// Headline sums the answer up.
func (a Answer) Headline() Headline {
	switch {
	case a.Job != nil && a.Job.Cause != "":
		return Headline{"It ran, and was killed.", Bad}
	case a.Job != nil && a.Verdict == Ran && a.Job.Runner == "":
		return Headline{"It ended without running.", Neutral}
	default:
		return map[Verdict]Headline{
			Ran: {"It ran.", Good}, Runs: {"It is running.", Good}, CanRun: {"It can run.", Good},
			Blocked: {"It cannot run now.", Bad}, CannotTell: {"Paddock cannot tell.", Unsure},
		}[a.Verdict]
	}
}
