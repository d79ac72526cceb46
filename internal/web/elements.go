package web

import (
	"cmp"
	"fmt"

	. "maragu.dev/gomponents"
	. "maragu.dev/gomponents/html"

	"github.com/paddock/paddock/internal/report/why"
)

// Text and the values of attributes are escaped. Each address comes from href or onGitHub, and Raw is for charts alone.

func link(address, text string) Node { return A(Href(address), Text(text)) }

// linkIfAny is the content alone where there is no address.
func linkIfAny(address string, content Node) Node {
	if address == "" {
		return content
	}
	return A(Href(address), content)
}

// isolated is for a name that may be written from right to left.
func isolated(name string) Node { return El("bdi", Text(name)) }

func strong(text string) Node { return Strong(Text(text)) }

func code(text string) Node { return Code(Text(text)) }

func command(text string) Node { return Code(Class("command"), Text(text)) }

func quiet(text string) Node { return P(Class("quiet"), Text(text)) }

// nothing stands where a table would.
func nothing(text string) Node { return P(Class("card quiet"), Text(text)) }

// remark is small print after a heading or a name.
func remark(content ...Node) Node { return Group{Text(" "), Small(content...)} }

// mark tells a tone by a sign as well as by its colour.
func mark(tone why.Tone, content ...Node) Node {
	return Span(Class("mark "+string(tone)), Group(content))
}

func tile(name string, value ...Node) Node { return Div(Dt(Text(name)), Dd(value...)) }

// table scrolls sideways in a narrow window, by keyboard too.
func table(label string, content ...Node) Node {
	return Div(Class("scroll"), TabIndex("0"), Role("group"), Aria("label", label), Table(content...))
}

func head(cells ...Node) Node { return THead(Tr(cells...)) }

func headings(names ...string) Node {
	return Map(names, func(name string) Node { return Th(Text(name)) })
}

func figureHeadings(names ...string) Node {
	return Map(names, func(name string) Node { return Th(Class("n"), Text(name)) })
}

func rowHeading(content ...Node) Node { return Th(Scope("row"), Group(content)) }

func cell(text string) Node { return Td(Text(cmp.Or(text, "–"))) }

func figures(texts ...string) Node {
	return Map(texts, func(text string) Node { return Td(Class("n"), Text(text)) })
}

func number[N int | int64](n N) Node { return Text(fmt.Sprint(n)) }

// swatch is one entry of a legend.
func swatch(phase, meaning string) Node {
	return Span(SVG(El("rect", Class(phase), Width("100%"))), Text(meaning))
}

// or writes a figure that may be unknown.
func or(unknown string, figure *float64, write func(float64) string) string {
	if figure == nil {
		return unknown
	}
	return write(*figure)
}

func items(texts []string) Node { return Map(texts, func(text string) Node { return Li(Text(text)) }) }
