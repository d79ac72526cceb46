// Package spend answers what teams, pools and jobs have used, waited and cost, and which size a job should have.
// It reads the totals of package usage, and prices them as it reads.
package spend

// Report is the answer to a Query. The JSON form is the command's output, whose fields are only ever added to.
type Report struct {
	// From and To are the first day and the last, in UTC.
	From string   `json:"from"`
	To   string   `json:"to"`
	By   Grouping `json:"by"`
	// AsOf is when the totals were stored, in RFC 3339. It is empty if there are none.
	AsOf string `json:"asOf"`
	// IsTeamsCopy is true if they come from the team's own namespace, where it could have edited them.
	IsTeamsCopy      bool    `json:"isTeamsCopy"`
	ObjectiveSeconds int64   `json:"objectiveSeconds"`
	Items            []*Item `json:"items"`
	// Total is the sum of the items.
	Total *Item `json:"total"`
	// Missing says in sentences what the report lacks, and why.
	Missing []string `json:"missing"`
}

// Subject says what an item is about. A name that is not known, or that the grouping sums over, is empty.
// All are users' text.
type Subject struct {
	Day        string `json:"day,omitempty"`
	Namespace  string `json:"namespace"`
	Kind       string `json:"kind"`
	Pool       string `json:"pool"`
	Repository string `json:"repository"`
	Workflow   string `json:"workflow"`
	Job        string `json:"job"`
}

// Item is one line of a report. A nil number is not known, which is not zero.
type Item struct {
	Subject
	Jobs       int64 `json:"jobs"`
	FailedJobs int64 `json:"failedJobs"`
	KilledJobs int64 `json:"killedJobs"`

	BusySeconds     int64 `json:"busySeconds"`
	IdleSeconds     int64 `json:"idleSeconds"`
	StartingSeconds int64 `json:"startingSeconds"`
	// The requests and Cost cover all three states. IdleCost and StartingCost are parts of Cost.
	CPURequestedSeconds       float64          `json:"cpuRequestedSeconds"`
	MemoryRequestedGiBSeconds float64          `json:"memoryRequestedGiBSeconds"`
	DeviceRequestedSeconds    map[string]int64 `json:"deviceRequestedSeconds,omitempty"`
	Cost                      *float64         `json:"cost"`
	IdleCost                  *float64         `json:"idleCost"`
	StartingCost              *float64         `json:"startingCost"`

	// TimedJobs counts those whose wait is known, which the next three are about.
	TimedJobs         int64    `json:"timedJobs"`
	WaitMedianSeconds *int64   `json:"waitMedianSeconds"`
	WaitP95Seconds    *int64   `json:"waitP95Seconds"`
	WithinObjective   *float64 `json:"withinObjective"`

	// MeasuredJobs counts those whose use was sampled, which the next two are about.
	MeasuredJobs         int64    `json:"measuredJobs"`
	CPUUsedSeconds       *float64 `json:"cpuUsedSeconds"`
	MemoryUsedGiBSeconds *float64 `json:"memoryUsedGiBSeconds"`

	// Fit is only in a report by job, and only for a job that is known by name.
	Fit *Fit `json:"fit,omitempty"`
}

// Fit sets what one run of a job requests beside what its runs have used.
type Fit struct {
	// Size and the requests are those of its latest runs.
	Size             string  `json:"size"`
	CPURequest       float64 `json:"cpuRequest"`
	MemoryRequestGiB float64 `json:"memoryRequestGiB"`

	CPUMean         *float64 `json:"cpuMean"`
	CPUPeak         *float64 `json:"cpuPeak"`
	MemoryPeakGiB   *float64 `json:"memoryPeakGiB"`
	OutOfMemoryJobs int64    `json:"outOfMemoryJobs"`

	// Advice is nil if nothing was measured, or if no size would do.
	Advice *Advice `json:"advice"`
}

// Advice is the size that a job should have, which may be the one that it has.
type Advice struct {
	Size string `json:"size"`
	// Runs is how many runs it rests on.
	Runs int64 `json:"runs"`
	// The savings are what the report's runs would have cost less, had they taken as long. They can be negative.
	Saving                *float64 `json:"saving"`
	CPUSavedSeconds       float64  `json:"cpuSavedSeconds"`
	MemorySavedGiBSeconds float64  `json:"memorySavedGiBSeconds"`
}
