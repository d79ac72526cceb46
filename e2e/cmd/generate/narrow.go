package main

import (
	"cmp"
	"math"

	"github.com/paddock/paddock/api/v1alpha1"
)

// These are patterns and not CEL rules, which would need a limit on every list that holds such a field.
const (
	// quantityPattern is Kubernetes' own, but that the exponent is a whole number of at most three digits.
	quantityPattern = `^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?0*[0-9]{1,3})?$`
	// timePattern leaves out what the format date-time takes and Go does not, such as a lower-case t.
	timePattern = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.,][0-9]+)?` +
		`(Z|[+-]([01][0-9]|2[0-4]):([0-5][0-9]|60))$`
)

// narrow makes a schema refuse what its Go type cannot hold. An object that is stored already can still be
// updated and deleted, since the API server checks only the values that a request changes.
func narrow(s *schema) {
	switch {
	case s.XIntOrString && s.Pattern != "":
		s.Pattern, s.MaxLength = quantityPattern, new(int64(v1alpha1.MaxQuantityLength))
	case s.XIntOrString, s.Format == "int32": // The API server does not enforce that format.
		s.Minimum, s.Maximum = orElse(s.Minimum, math.MinInt32), orElse(s.Maximum, math.MaxInt32)
	case s.Format == "date-time":
		// The API server takes a list for any text that has a format. No list is within these limits.
		s.Pattern, s.MinItems, s.MaxItems = timePattern, new(int64(1)), new(int64(0))
	}
	eachChild(s, narrow)
}

func orElse(limit *float64, fallback float64) *float64 { return cmp.Or(limit, &fallback) }
