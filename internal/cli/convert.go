package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/internal/arcvalues"
	"github.com/paddock/paddock/internal/manifest"
)

func newConvert() *cobra.Command {
	convert := &cobra.Command{Use: "convert", Short: "Convert files of actions-runner-controller (ARC)"}
	convert.AddCommand(&cobra.Command{
		Use: "values FILE", Short: "Print Paddock's chart values for those of ARC's controller",
		Long: "It reads values for the chart actions-runner-controller or gha-runner-scale-set-controller, of any " +
			"version: as they are,\nunder the chart's name in a parent chart's, or in a Flux HelmRelease or an Argo " +
			"CD Application. - is standard input.\nWhat has no meaning here is named on standard error. " +
			"A credential in the file is in the output too.",
		Example: "  helm get values arc -n arc-system | paddock convert values - > paddock-values.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return convertValues(args[0], command.InOrStdin(), command.OutOrStdout(),
				output{Writer: command.ErrOrStderr()})
		},
	})
	return convert
}

func convertValues(name string, stdin io.Reader, out io.Writer, messages output) error {
	documents, err := readFile(name, stdin, manifest.ReadValues)
	var file arcvalues.File
	if name = displayName(name); err == nil {
		file, err = arcvalues.Find(documents)
	}
	if err != nil {
		messages.line("error: %s: %s", text(name), text(err.Error()))
		return errReported
	}
	result := arcvalues.Result{Values: file.Values, Notes: []arcvalues.Note{
		{Text: "there are no values for ARC's controller here, so Paddock's defaults apply"},
	}}
	if len(file.Values) > 0 {
		result = arcvalues.Convert(file.Values)
	}
	result.Notes = append(result.Notes, file.Notes...)
	slices.SortStableFunc(result.Notes, func(a, b arcvalues.Note) int {
		return file.LineOf(a.Path) - file.LineOf(b.Path)
	})
	hasFailed := false
	for _, note := range result.Notes {
		level, where := "warning", name
		if note.IsError {
			level, hasFailed = "error", true
		}
		if note.Path != "" {
			where = fmt.Sprintf("%s:%d: %s", name, file.LineOf(note.Path), note.Path)
		}
		messages.line("%s: %s: %s", text(level), text(where), text(note.Text))
	}
	if hasFailed {
		return errReported
	}
	converted, err := yaml.Marshal(result.Values)
	if err == nil {
		_, err = out.Write(converted)
	}
	return err
}
