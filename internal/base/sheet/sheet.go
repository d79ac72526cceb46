// Package sheet writes CSV files in which users' text stays text.
package sheet

import (
	"encoding/csv"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/base/redact"
)

// Field is text that is safe to write into a CSV file.
type Field string

// Column is one of a CSV file whose rows are of type T.
type Column[T any] struct {
	name string
	of   func(T) Field
}

// NewColumn takes a name that is safe already.
func NewColumn[T any](name string, of func(T) Field) Column[T] { return Column[T]{name, of} }

// Write writes a row for each item, after the names of the columns if the file is new.
func Write[T any](to io.Writer, columns []Column[T], items []T, isNew bool) error {
	writer, row := csv.NewWriter(to), make([]string, len(columns))
	if isNew {
		for i, c := range columns {
			row[i] = c.name
		}
		_ = writer.Write(row) // Error reports it.
	}
	for _, item := range items {
		for i, c := range columns {
			row[i] = string(c.of(item))
		}
		_ = writer.Write(row)
	}
	writer.Flush()
	return writer.Error()
}

const formulaSigns = "=+@＝＋＠－-"

// formulaStart finds where a spreadsheet could begin a formula. In many countries it splits a row at semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([\pZ"]*[` + formulaSigns + `])`)

// Text is text that a spreadsheet does not run, and that a terminal does not act on.
func Text[T ~string](value T) Field {
	safe := redact.Name(string(value), math.MaxInt)
	if strings.ContainsAny(safe, formulaSigns) {
		safe = formulaStart.ReplaceAllString(safe, "$1'$2")
	}
	return Field(safe)
}

// Number has no exponent, which a spreadsheet may read as text.
func Number[T ~int | ~int64 | ~float64](value T) Field {
	return Field(strconv.FormatFloat(float64(value), 'f', -1, 64))
}

// Known is empty for a number that is not known.
func Known[T ~int64 | ~float64](value *T) Field {
	if value == nil {
		return ""
	}
	return Number(*value)
}

// Time is in UTC, and empty if it is not known.
func Time(at time.Time) Field {
	if at.IsZero() {
		return ""
	}
	return Field(at.UTC().Format(time.RFC3339))
}
