package podlog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"time"
)

// The agent prints all but the last after the time. A job's result follows its name.
const (
	lineCannotConnect = "Runner connect error: "
	lineReconnected   = "Runner reconnected."
	lineListening     = "Listening for Jobs"
	lineRunning       = "Running job: "
	lineEnded         = "Job "
	lineResult        = " completed with result: "
)

const maxLine = 64 << 10

// linesOf yields each line, of a long one only the start, and last of all any error other than the log's end.
func linesOf(log io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for reader, isRest := bufio.NewReaderSize(log, maxLine), false; ; {
			line, goesOn, err := reader.ReadLine()
			if err != nil && !errors.Is(err, io.EOF) {
				yield(nil, err)
			}
			if err != nil || !isRest && !yield(line, nil) {
				return
			}
			isRest = goesOn
		}
	}
}

// workerMark starts the diagnostics of the process that runs a job. GitHub's image
// prints them, with the job's message and so with the text of the event that caused it.
var workerMark = []byte("[WORKER 2")

// messageLine is one of that message, to which older agents give no mark.
var messageLine = regexp.MustCompile(`^\s+"`)

func isJobsText(line []byte) bool { return bytes.Contains(line, workerMark) || messageLine.Match(line) }

// milestone is a line in which the agent says what it does. Its kind is empty for any other line.
type milestone struct {
	kind string
	at   time.Time
	rest []byte
}

// milestoneIn goes by a line's first time, since a job's name may hold another. Processes
// share the log, and a wrapper may prefix it, so that time need not start the line.
func milestoneIn(line []byte) milestone {
	const afterTime = "Z: "
	for start := 0; ; {
		i := bytes.Index(line[start:], []byte(afterTime))
		if i < 0 {
			return milestone{}
		}
		before := line[:start+i]
		start += i + len(afterTime)
		at, err := time.Parse(time.DateTime, string(before[max(len(before)-len(time.DateTime), 0):]))
		if err != nil {
			continue
		}
		for _, kind := range []string{lineListening, lineRunning, lineEnded, lineCannotConnect, lineReconnected} {
			if rest, isKind := bytes.CutPrefix(line[start:], []byte(kind)); isKind && !isJobsText(before) {
				return milestone{kind, at, rest}
			}
		}
		return milestone{}
	}
}
