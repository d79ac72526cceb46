package spend

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// This file writes a report's figures, the same for a terminal and a page.

// IfSet writes a value, or gives otherwise for nil.
func IfSet[T any, Text ~string](value *T, otherwise Text, write func(*T) Text) Text {
	if value == nil {
		return otherwise
	}
	return write(value)
}

// TwoPlaces is for money, cores and gibibytes.
func TwoPlaces(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) }

// Hours turns seconds into those.
func Hours(seconds float64) string { return TwoPlaces(seconds / secondsInHour) }

// Percent rounds down, so that a missed objective never looks met.
func Percent(share float64) string { return fmt.Sprintf("%.1f%%", math.Floor(share*1000+1e-6)/10) }

// RunnerTime stays in hours however long it is, since it is a sum over many runners.
func RunnerTime(seconds int64) string {
	if seconds < secondsInHour {
		return (time.Duration(seconds) * time.Second).String()
	}
	return fmt.Sprintf("%.1fh", float64(seconds)/secondsInHour)
}
