package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/base/redact"
)

const formatCSV = "csv"

// output prints for a command. Much of what it is given comes from workflows, pods and objects that teams can edit.
type output struct {
	io.Writer
	hasColour, isJSON, isCSV bool
}

// addOutput adds --output, for a table, JSON and any more formats. The function that it returns is for when the
// command runs.
func addOutput(command *cobra.Command, more ...string) func() output {
	format := addChoice(command, "output", "o", "The format:", append([]string{"table", "json"}, more...)...)
	return func() output {
		file, isFile := command.OutOrStdout().(*os.File)
		hasColour := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" &&
			os.Getenv("TERM") != "dumb"
		return output{
			Writer: command.OutOrStdout(), hasColour: hasColour,
			isJSON: format.chosen == "json", isCSV: format.chosen == formatCSV,
		}
	}
}

// show prints a value in the format that was chosen.
func show[T any](out output, value T, asTable func(output, T)) {
	if out.isJSON {
		fmt.Fprint(out, toJSON(value))
	} else {
		asTable(out, value)
	}
}

// showList is show for a list that may be long. It encodes one item at a time.
func showList[T any](out output, items []T, asTable func(output, []T)) {
	if !out.isJSON || len(items) == 0 {
		show(out, append([]T{}, items...), asTable)
		return
	}
	buffered := bufio.NewWriter(out)
	defer buffered.Flush()
	before := "["
	for _, item := range items {
		fmt.Fprint(buffered, before, "\n  ", encode(item, "  "))
		before = ","
	}
	fmt.Fprint(buffered, "\n]\n")
}

// colour is an ANSI code. All have two digits, so that a table's cells stay aligned.
type colour int

const (
	red    colour = 31
	green  colour = 32
	yellow colour = 33
	plain  colour = 39
)

// cell is text that is safe to print.
type cell string

// text keeps anything that could steer a terminal, or fake a row or a column, out of it.
func text[T ~string](value T) cell { return cell(redact.Name(string(value), math.MaxInt)) }

func textOrDash[T ~string](value T) cell { return text(cmp.Or(value, "-")) }

func number[T ~int | ~int32 | ~int64](value T) cell { return cell(strconv.FormatInt(int64(value), 10)) }

func (o output) paint(c colour, value cell) cell {
	if !o.hasColour {
		return value
	}
	return cell(fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, value))
}

func (o output) line(format string, cells ...cell) {
	values := make([]any, len(cells))
	for i, value := range cells {
		values[i] = value
	}
	fmt.Fprintf(o, format+"\n", values...)
}

// table aligns rows of one length. If one cell of a column is painted, all must be.
// It holds only their text, where a tabwriter would take several times as much.
type table struct {
	rows   []string
	widths []int
}

func newTable(heading ...cell) *table {
	t := &table{widths: make([]int, len(heading))}
	t.add(heading...)
	return t
}

func (t *table) add(row ...cell) {
	texts := make([]string, len(row))
	for i, value := range row {
		texts[i], t.widths[i] = string(value), max(t.widths[i], utf8.RuneCountInString(string(value)))
	}
	t.rows = append(t.rows, strings.Join(texts, "\t"))
}

func (t *table) print(to io.Writer) {
	const gap = 3
	buffered := bufio.NewWriter(to)
	defer buffered.Flush()
	for _, rest := range t.rows {
		for _, width := range t.widths[:len(t.widths)-1] {
			var value string
			value, rest, _ = strings.Cut(rest, "\t")
			fmt.Fprintf(buffered, "%-*s", width+gap, value)
		}
		fmt.Fprintln(buffered, rest)
	}
}

func heading(names string) (row []cell) {
	for name := range strings.FieldsSeq(names) {
		row = append(row, cell(name))
	}
	return row
}

func toJSON[T any](value T) string { return encode(value, "") + "\n" }

// encode also escapes the characters that JSON allows, and that a terminal would act on.
func encode[T any](value T, margin string) string {
	data, _ := json.MarshalIndent(value, margin, "  ") // Plain data always encodes.
	var safe strings.Builder
	safe.Grow(len(data))
	for _, r := range string(data) {
		if r > '~' && redact.IsUnsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// repeat calls show once, or with watch every two seconds until Ctrl-C, which is no failure.
func repeat(ctx context.Context, watch bool, show func() error) error {
	for {
		if err := show(); err != nil && !errors.Is(err, context.Canceled) || !watch {
			return err
		}
		if !pause.Sleep(ctx, 2*time.Second, nil) {
			return nil
		}
	}
}
