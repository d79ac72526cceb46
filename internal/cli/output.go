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
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/redact"
)

// output prints for a command. Much of what it is given comes from workflows, pods and objects that teams can edit.
type output struct {
	io.Writer
	hasColour bool
}

func newOutput(command *cobra.Command) output {
	file, isFile := command.OutOrStdout().(*os.File)
	return output{command.OutOrStdout(),
		isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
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

func number[T ~int | ~int32](value T) cell { return cell(strconv.Itoa(int(value))) }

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

// table aligns the rows. If one cell of a column is painted, all must be.
func (o output) table(rows [][]cell) {
	buffered := bufio.NewWriter(o)
	defer buffered.Flush()
	table := tabwriter.NewWriter(buffered, 0, 0, 3, ' ', 0)
	defer table.Flush()
	for _, row := range rows {
		var line []byte
		for _, value := range row {
			line = append(append(line, value...), '\t')
		}
		line[len(line)-1] = '\n'
		_, _ = table.Write(line)
	}
}

func heading(names string) (row []cell) {
	for name := range strings.FieldsSeq(names) {
		row = append(row, cell(name))
	}
	return row
}

// toJSON also escapes the characters that JSON allows, and that a terminal would act on.
func toJSON[T any](value T) string {
	data, _ := json.MarshalIndent(value, "", "  ") // Plain data always encodes.
	var safe strings.Builder
	safe.Grow(len(data) + 1)
	for _, r := range string(data) {
		if r > '~' && redact.IsUnsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String() + "\n"
}

// format is the value of --output.
type format string

const formatJSON format = "json"

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "string" }

func (f *format) Set(value string) error {
	if value != "table" && value != string(formatJSON) {
		return errors.New("it must be table or json")
	}
	*f = format(value)
	return nil
}

func addOutputFlag(command *cobra.Command) *format {
	chosen := format("table")
	command.Flags().VarP(&chosen, "output", "o", "Either table or json.")
	complete(command, "output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return &chosen
}

// repeat calls show once, or with watch every two seconds until Ctrl-C, which is no failure.
func repeat(ctx context.Context, watch bool, show func() error) error {
	for {
		if err := show(); err != nil && !errors.Is(err, context.Canceled) || !watch {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
	}
}
