package usage

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A team can put anything into its copy, and a few bytes there can unpack to gigabytes. So a reader stops at these
// limits, which lie beyond what the operator writes.
const (
	maxTableText, maxTableRows = 8 << 20, 20_000
	// maxCopyMemory bounds a report from a copy, were no two of its rows to be summed.
	maxCopyMemory = 256 << 20
	// maxPriced bounds a copy's sizes and devices, since a report's cost grows with their product with its lines.
	maxPriced = 200
)

var errTooLarge = errors.New("holds more than Paddock writes")

// intake is what a reader has taken from a team's copy.
type intake struct {
	bytes  int
	priced sets.Set[string]
}

func (in *intake) isTooLarge() bool { return in.bytes > maxCopyMemory || len(in.priced) > maxPriced }

func (in *intake) add(rows []Row) {
	const ofRow, ofWait, ofDevice = 1024, 32, 256
	if in.priced == nil {
		in.priced = sets.New[string]()
	}
	for i := range rows {
		row := &rows[i]
		in.bytes += ofRow + ofWait*len(row.Waits) + len(row.Kind) + len(row.Pool) + len(row.Size) +
			len(row.Repository) + len(row.Workflow) + len(row.Job) + len(row.Mode)
		in.priced.Insert(row.Size)
		for _, r := range []Resources{
			row.Busy.Requested, row.Idle.Requested, row.Starting.Requested, row.Use.Used, row.Request,
		} {
			for device := range r.Devices {
				in.bytes += ofDevice + len(device)
				in.priced.Insert(device)
			}
		}
	}
}
