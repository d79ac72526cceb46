package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/internal/cli/arcvalues"
	"github.com/paddock/paddock/internal/cli/manifest"
)

func newConvert() *cobra.Command {
	convert := &cobra.Command{Use: "convert", Short: "Convert files of actions-runner-controller (ARC)"}
	convert.AddCommand(&cobra.Command{
		Use: "values FILE", Short: "Print Paddock's chart values for those of ARC's controller",
		Long: "It reads values for the chart actions-runner-controller or gha-runner-scale-set-controller, of any " +
			"version: as they are,\nunder the chart's name in a parent chart's, or in a Flux HelmRelease, an Argo " +
			"CD Application or a kustomization.\n- is standard input. What has no meaning here is named on " +
			"standard error. A credential in the file is in the output too.",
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
	documents, err := manifest.ReadFile(name, stdin, manifest.ReadValues)
	var file *arcvalues.File
	if name = manifest.DisplayName(name); err == nil {
		file, err = arcvalues.Find(documents)
	}
	if err != nil {
		messages.line("error: %s: %s", text(name), text(err.Error()))
		return errReported
	}
	result := file.Convert()
	hasFailed := false
	for _, note := range result.Notes {
		level, where := "warning", name
		if note.IsError {
			level, hasFailed = "error", true
		}
		if note.Path != "" {
			where = fmt.Sprintf("%s:%d: %s", name, note.Line, note.Path)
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
