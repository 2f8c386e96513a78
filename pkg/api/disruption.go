package api

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Annotations of start-before-evict.
const (
	// AnnotationStartBeforeEvict, set to "true" on a Deployment's pods, has a successor Ready before a pod is evicted.
	AnnotationStartBeforeEvict = "drover.dev/start-before-evict"
	// AnnotationSteppedDown holds the name of the ReplicaSet that a pod has left so that it starts a successor.
	AnnotationSteppedDown = "drover.dev/stepped-down-from"
	// AnnotationSucceeded is "true" once the successor is Ready.
	AnnotationSucceeded = "drover.dev/successor-ready"
)

// AwaitsSuccessor reports whether a voluntary drain must leave a pod running for now.
func AwaitsSuccessor(pod *corev1.Pod) bool {
	ofDeployment := pod.Labels["pod-template-hash"] != "" || pod.Annotations[AnnotationSteppedDown] != ""
	return ofDeployment && pod.Annotations[AnnotationStartBeforeEvict] == "true" && pod.Annotations[AnnotationSucceeded] != "true"
}

// Disruption paces what Drover does to a Fleet's machines of its own accord.
type Disruption struct {
	Budget  Budget   `json:"budget,omitempty" doc:"How many machines may be disrupted at once: a number, or a share that is at least one machine. Default 10%; 0 stops it."`
	Windows []Window `json:"windows,omitempty" doc:"When given, disruptions start only inside one of them."`
}

// Budget is a number of machines, such as 3, or a share of them, such as 10%.
type Budget string

// UnmarshalJSON takes a number as well as text.
func (b *Budget) UnmarshalJSON(data []byte) error {
	if text := string(data); text != "null" {
		*b = Budget(strings.Trim(text, `"`))
	}
	if data[0] == '{' || data[0] == '[' {
		return &json.UnmarshalTypeError{Value: "that", Type: reflect.TypeFor[int]()}
	}
	return nil
}

func (b Budget) parse() (n int, percent, ok bool) {
	digits, percent := strings.CutSuffix(string(b), "%")
	n, err := strconv.Atoi(digits)
	return n, percent, err == nil && n >= 0 && n <= maxSize && (!percent || n <= 100)
}

// Of returns how many of so many machines the budget covers.
func (b Budget) Of(machines int) int {
	switch n, percent, ok := b.parse(); {
	case !ok:
		return 0
	case percent && n > 0:
		return max(machines*n/100, 1)
	default:
		return n
	}
}

// Weekday is a day's English name, or its first three letters.
type Weekday string

func (d Weekday) is(day time.Weekday) bool {
	return strings.EqualFold(string(d), day.String()) || strings.EqualFold(string(d), day.String()[:3])
}

// Window is a span of time that comes back every week.
type Window struct {
	Days     []Weekday `json:"days,omitempty" doc:"The days on which it opens, such as [Sat, Sun]. Default: every day."`
	Start    string    `json:"start" doc:"A time of day, such as 22:00."`
	Duration Duration  `json:"duration"`
	TimeZone TimeZone  `json:"timeZone,omitempty" doc:"Default UTC."`
}

const timeOfDay = "15:04"

// opensAt returns now if the window is open, or else when it next opens.
func (w Window) opensAt(now time.Time) time.Time {
	start, _ := time.Parse(timeOfDay, w.Start) // validated
	year, month, day := now.In(w.TimeZone.Location()).Date()
	for offset := -8; ; offset++ {
		wall := time.Date(year, month, day+offset, start.Hour(), start.Minute(), 0, 0, time.UTC)
		if len(w.Days) > 0 && !slices.ContainsFunc(w.Days, func(d Weekday) bool { return d.is(wall.Weekday()) }) {
			continue
		}
		if opens := w.TimeZone.At(wall); opens.After(now) {
			return opens
		} else if now.Before(opens.Add(w.Duration.Std())) {
			return now
		}
	}
}

// OpensAt returns now if a disruption may start, or else when the next window opens.
func (d *Disruption) OpensAt(now time.Time) time.Time {
	first := now
	for i, w := range d.Windows {
		if opens := w.opensAt(now); i == 0 || opens.Before(first) {
			first = opens
		}
	}
	return first
}

func (d *Disruption) setDefaults() {
	if d.Budget == "" {
		d.Budget = "10%"
	}
}

func (d *Disruption) validate(p *Problems) {
	if _, _, ok := d.Budget.parse(); !ok {
		p.Add("spec.disruption.budget", "%q is not a budget: write a number of machines such as 2, or a share from 0%% to 100%%", d.Budget)
	}
	for i, w := range d.Windows {
		field := indexed("spec.disruption.windows", i)
		if _, err := time.Parse(timeOfDay, w.Start); err != nil {
			p.Add(field+".start", "%q is not a time of day: write one such as \"22:00\"", w.Start)
		}
		checkRange(p, field+".duration", w.Duration, Duration(time.Minute), Duration(7*24*time.Hour))
		w.TimeZone.validate(field+".timeZone", p)
		for j, day := range w.Days {
			if !slices.ContainsFunc([]time.Weekday{0, 1, 2, 3, 4, 5, 6}, day.is) {
				p.Add(indexed(field+".days", j), "%q is not a day: use Mon, Tue, Wed, Thu, Fri, Sat or Sun", day)
			}
		}
	}
}
