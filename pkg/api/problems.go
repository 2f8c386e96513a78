package api

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Problem is one thing wrong with an input: where, what, and how to fix it.
type Problem struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

// Problems is everything wrong with an input.
type Problems []Problem

// Add records a problem with a field.
func (p *Problems) Add(field, format string, args ...any) {
	*p = append(*p, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Err returns nil when there are no problems.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = strings.TrimPrefix(problem.Field+": "+problem.Message, ": ")
	}
	return strings.Join(lines, "\n")
}

// Invalid returns an error for one field.
func Invalid(field, format string, args ...any) error {
	var p Problems
	p.Add(field, format, args...)
	return p
}

// CheckName requires a name that is safe as a host name, a label value and a cloud tag.
func (p *Problems) CheckName(field, name string, maxLength int) {
	if len(name) > maxLength || len(validation.IsDNS1035Label(name)) > 0 {
		p.Add(field, "%q is not a valid name: use 1 to %d lower-case letters, digits and dashes, starting with a letter", name, maxLength)
	}
}

func checkRange[T cmp.Ordered](p *Problems, field string, value, low, high T) {
	if value < low || value > high {
		p.Add(field, "%v is out of range: use %v to %v", value, low, high)
	}
}

// orDefault fills an absent setting. Settings are pointers so that a written zero is not taken for an absent one.
func orDefault[T any](setting **T, value T) {
	if *setting == nil {
		*setting = &value
	}
}
