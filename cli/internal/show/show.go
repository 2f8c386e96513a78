// Package show lays out values for people.
package show

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"drover.dev/drover/pkg/api"
)

// Page is text being put together. Tabs separate columns, which are aligned between empty lines.
type Page struct {
	text strings.Builder
}

// Line adds a line.
func (p *Page) Line(format string, args ...any) {
	p.text.WriteString(plain(fmt.Sprintf(format, args...)) + "\n")
}

// Row adds a line of cells.
func (p *Page) Row(cells ...string) {
	for i, cell := range cells {
		if cells[i] = plain(cell); cell == "" {
			cells[i] = "-"
		}
	}
	p.text.WriteString(strings.Join(cells, "\t") + "\n")
}

// Field adds a name and its value, unless the value is empty.
func (p *Page) Field(name, value string) {
	if value != "" {
		p.Row(name+":", value)
	}
}

// plain keeps other people's text from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func (p *Page) String() string {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	// Writing to memory does not fail.
	_, _ = io.WriteString(columns, p.text.String())
	_ = columns.Flush()
	return aligned.String()
}

// JSON returns a value as indented JSON.
func JSON[T any](value T) (string, error) {
	data, err := jsonv2.Marshal(value, json.DefaultOptionsV1(), jsontext.WithIndent("  "))
	return string(data) + "\n", err
}

// Hourly writes a price an hour.
func Hourly(cost api.Money, currency api.Currency) string {
	return strings.TrimSpace(fmt.Sprintf("%.4f %s", cost.Float(), currency))
}

// Cost writes a price an hour and a month.
func Cost(hourly api.Money, currency api.Currency) string {
	monthly := strings.TrimSpace(fmt.Sprintf("%.2f %s", (hourly * api.HoursPerMonth).Float(), currency))
	return fmt.Sprintf("%s an hour, %s a month", Hourly(hourly, currency), monthly)
}

// Age writes how long ago something was.
func Age(t time.Time) string { return duration.HumanDuration(time.Since(t)) }

// Count writes a number and its noun, such as "1 machine" or "2 machines".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Join writes names with commas between them.
func Join[T ~string](names []T) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}
