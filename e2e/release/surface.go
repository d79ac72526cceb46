package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Surface is all that a version offers its users by name.
type Surface struct {
	names map[list][]string
}

// list is one kind of name, spelled as the file that records it.
type list string

const (
	commands list = "commands.txt"
	values   list = "chart-values.txt"
	defaults list = "chart-defaults.txt"
	metrics  list = "metrics.txt"
	reasons  list = "reasons.txt"
	fields   list = "crd-fields.txt.gz"
)

func lists() []list { return []list{commands, values, defaults, metrics, reasons, fields} }

// Survey finds the surface of a source tree, which is today's or a release's.
func Survey(ctx context.Context, source string) (Surface, error) {
	s := Surface{names: map[list][]string{}}
	for l, find := range map[list]func() ([]string, error){
		commands: func() ([]string, error) { return commandNames(ctx, source) },
		values:   func() ([]string, error) { return chartValues(source) },
		defaults: func() ([]string, error) { return chartDefaults(source) },
		metrics:  func() ([]string, error) { return metricNames(ctx, source) },
		reasons:  func() ([]string, error) { return reasonNames(ctx, source) },
		fields:   func() ([]string, error) { return crdFields(source) },
	} {
		names, err := find()
		if err == nil && len(names) == 0 {
			err = errors.New("found nothing")
		}
		if err != nil {
			return Surface{}, fmt.Errorf("%s: %w", l, err)
		}
		slices.Sort(names)
		s.names[l] = slices.Compact(names)
	}
	return s, nil
}

// Breaks says what a later version has taken away or changed. What it has added breaks nothing.
func (s Surface) Breaks(later Surface) (breaks []string) {
	for _, l := range lists() {
		for _, name := range s.names[l] {
			if _, kept := slices.BinarySearch(later.names[l], name); !kept {
				breaks = append(breaks, fmt.Sprintf("%s: %s is gone", l, name))
			}
		}
	}
	return breaks
}
