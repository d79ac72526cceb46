// Package manual reads the pages of the manual, so that tests can run what they say and check what they name.
package manual

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/e2e/tools"
)

// Page is a Markdown file, or a section of one.
type Page struct {
	// Path starts at the repository's root.
	Path string
	Text string
}

// Read reads the page at a path from the repository's root.
func Read(t testing.TB, path string) Page {
	t.Helper()
	text, err := fs.ReadFile(os.DirFS(tools.Root()), path)
	require.NoError(t, err)
	return Page{Path: path, Text: string(text)}
}

// All reads the pages in the repository's root and in docs.
func All(t testing.TB) (pages []Page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := fs.Glob(os.DirFS(tools.Root()), pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			pages = append(pages, Read(t, path))
		}
	}
	return pages
}

// Section is the part under a heading of the second level. Its text is empty if the page has no such heading.
func (p Page) Section(heading string) Page {
	_, text, _ := strings.Cut(p.Text, "\n## "+heading+"\n")
	text, _, _ = strings.Cut(text, "\n## ")
	return Page{Path: p.Path, Text: text}
}

// Commands are those of all the page's blocks, in order.
func (p Page) Commands() (commands []string) {
	for _, block := range p.Blocks() {
		for _, step := range block.Steps() {
			commands = append(commands, step.Command)
		}
	}
	return commands
}

// Block is a fenced block, without the indentation of the list that it may be in.
type Block struct{ Language, Text string }

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

// Blocks are the page's fenced blocks, in order.
func (p Page) Blocks() (blocks []Block) {
	for _, match := range fenced.FindAllStringSubmatch(p.Text, -1) {
		blocks = append(blocks, Block{match[2], regexp.MustCompile("(?m)^"+match[1]).ReplaceAllString(match[3], "")})
	}
	return blocks
}

// Comment is the comment with which a block starts. It says which file the block is, or what it is a part of.
func (b Block) Comment() string {
	line, _, _ := strings.Cut(b.Text, "\n")
	if comment, isComment := strings.CutPrefix(line, "# "); isComment {
		return comment
	}
	return ""
}

var runsOn = regexp.MustCompile(`(?m)^ +runs-on: \[?(.*?)\]?$`)

// RunsOn are the labels that a workflow's job asks for. They are nil unless the block is a valid workflow.
func (b Block) RunsOn() []string {
	match := runsOn.FindStringSubmatch(b.Text)
	if _, err := yaml.YAMLToJSON([]byte(b.Text)); err != nil || match == nil {
		return nil
	}
	return strings.Split(match[1], ", ")
}

// Step is a command, and the output that the page shows for it. In that, "..." stands for any text.
type Step struct{ Command, Output string }

var continuation = regexp.MustCompile(`\\\n *`)

// Steps are those of a sh block, which may print anything, or of a console block.
func (b Block) Steps() (steps []Step) {
	text := strings.TrimSpace(continuation.ReplaceAllString(b.Text, ""))
	switch b.Language {
	case "sh":
		for command := range strings.SplitSeq(text, "\n") {
			steps = append(steps, Step{command, "..."})
		}
	case "console":
		for _, entry := range strings.Split("\n"+text, "\n$ ")[1:] {
			command, output, _ := strings.Cut(entry, "\n")
			steps = append(steps, Step{command, output})
		}
	}
	return steps
}

var (
	// varying is what differs from run to run: times, and the numbers of runs and jobs.
	varying  = regexp.MustCompile(`\b(\d+m)?\d+(\.\d+)?m?s\b|/runs/\d+(/job/\d+)?`)
	ellipsis = regexp.MustCompile(` ?\\\.\\\.\\\. ?`)
)

// Shows reports whether a command's real output is what the page shows.
func (s Step) Shows(output string) bool {
	plain := func(text string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(text, "X")), " ")
	}
	pattern := ellipsis.ReplaceAllString(regexp.QuoteMeta(plain(s.Output)), ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(plain(output))
}
