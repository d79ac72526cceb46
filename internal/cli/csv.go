package cli

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const formatCSV = "csv"

// csvField is text that is safe to write into a CSV file.
type csvField string

// column is one of a CSV file whose rows are of type T.
type column[T any] struct {
	name string
	of   func(T) csvField
}

// writeCSV writes a row for each item, after the names of the columns if the file is new.
func writeCSV[T any](to io.Writer, columns []column[T], items []T, isNew bool) error {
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

// csvText is text that a spreadsheet does not run, and that a terminal does not act on.
func csvText[T ~string](value T) csvField {
	safe := string(text(value))
	if strings.ContainsAny(safe, formulaSigns) {
		safe = formulaStart.ReplaceAllString(safe, "$1'$2")
	}
	return csvField(safe)
}

// csvNumber has no exponent, which a spreadsheet may read as text.
func csvNumber[T ~int | ~int64 | ~float64](value T) csvField {
	return csvField(strconv.FormatFloat(float64(value), 'f', -1, 64))
}

// csvKnown is empty for a number that is not known.
func csvKnown[T ~int64 | ~float64](value *T) csvField {
	if value == nil {
		return ""
	}
	return csvNumber(*value)
}

func csvTime(at time.Time) csvField {
	if at.IsZero() {
		return ""
	}
	return csvField(at.UTC().Format(time.RFC3339))
}
