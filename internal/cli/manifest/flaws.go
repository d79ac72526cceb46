package manifest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// flaws are what editors and web pages put into a file unseen. Each is legal somewhere, as inside a script.
var flaws = []struct {
	pattern *regexp.Regexp
	fix     string
}{
	{regexp.MustCompile("(?m)^(```|~~~)"), "this is a Markdown code fence; remove it, and its partner"},
	{regexp.MustCompile(`(?m)^([ -]*|[ -]*[\w./-]+:)\x{a0}`), "this has a non-breaking space; type a plain one"},
	{regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`), "this is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)(^ *|[:-] +)\{\{`), "this is a template; give the text that it renders to"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`), "this has a non-breaking space; type a plain one"},
}

// flaw is the likely cause if the text cannot be read. It may be nil.
func (s source) flaw() error {
	if json.Valid([]byte(s.text)) { // JSON may be indented with tabs.
		return nil
	}
	for _, flaw := range flaws {
		if at := flaw.pattern.FindStringIndex(s.text); at != nil {
			return fmt.Errorf("line %d: %s", s.line+strings.Count(s.text[:at[0]], "\n"), flaw.fix)
		}
	}
	return nil
}

// withFlaw keeps the parser's error too, since the flaw may be a harmless one.
func withFlaw(err, flaw error) error {
	if flaw == nil {
		return err
	}
	return fmt.Errorf("%w (the parser says: %w)", flaw, err)
}
