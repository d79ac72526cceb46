package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/cobra"
)

// choice is the value of a flag that takes one of a few words.
type choice struct {
	words  []string
	chosen string
}

// addChoice adds such a flag, whose default is the first word. The words are added to its usage.
func addChoice(command *cobra.Command, name, shorthand, usage string, words ...string) *choice {
	c := &choice{words: words, chosen: words[0]}
	command.Flags().VarP(c, name, shorthand, usage+" "+c.either()+".")
	complete(command, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	return c
}

func (c *choice) either() string {
	last := len(c.words) - 1
	return strings.Join(c.words[:last], ", ") + " or " + c.words[last]
}

func (c *choice) String() string { return c.chosen }
func (*choice) Type() string     { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.words, value) {
		return errors.New("it must be " + c.either())
	}
	c.chosen = value
	return nil
}

// span is the value of a flag that takes a length of time, which may also be in days or weeks.
type span time.Duration

func (*span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return "0" // The help leaves out this default.
	}
	return model.Duration(*s).String()
}

func (s *span) Set(value string) error {
	length, err := time.ParseDuration(value)
	if err != nil {
		var inDays model.Duration
		inDays, err = model.ParseDuration(value)
		length = time.Duration(inDays)
	}
	if err != nil || length < 0 {
		return errors.New("it must be a length of time such as 30s, 2h or 7d, without a minus")
	}
	*s = span(length)
	return nil
}
