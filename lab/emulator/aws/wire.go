package aws

import (
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/lab/emulator"
)

// xml is markup, as opposed to text.
type xml string

func element(name string, children ...xml) xml {
	var b strings.Builder
	for _, child := range children {
		b.WriteString(string(child))
	}
	return xml("<" + name + ">" + b.String() + "</" + name + ">")
}

func text[T any](name string, value T) xml {
	return element(name, xml(html.EscapeString(fmt.Sprint(value))))
}

func moment(name string, at time.Time) xml {
	return text(name, at.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func item(children ...xml) xml { return element("item", children...) }

func tagSet(tags map[string]string) xml {
	var items []xml
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		items = append(items, item(text("key", key), text("value", tags[key])))
	}
	return element("tagSet", items...)
}

// writeXML wraps an answer as EC2 does, or as the other query services do.
func writeXML(w http.ResponseWriter, service, action string, body xml, problem *refusal) {
	w.Header().Set("Content-Type", "text/xml")
	switch {
	case problem != nil:
		w.WriteHeader(problem.status)
		body = element("Error", text("Code", problem.code), text("Message", problem.message))
		if service == "ec2" {
			body = element("Response", element("Errors", body))
		} else {
			body = element("ErrorResponse", body)
		}
	case service == "ec2":
		body = element(action+"Response", body)
	default:
		body = element(action+"Response", element(action+"Result", body))
	}
	_, _ = io.WriteString(w, string(body)) // the caller has hung up
}

// numbered returns the prefixes of a list's members, such as "Filter.1." and "Filter.2.", each of which has the field.
func (r *request) numbered(list, field string) (prefixes []string) {
	for i := 1; r.Has(fmt.Sprintf("%s.%d.%s", list, i, field)); i++ {
		prefixes = append(prefixes, fmt.Sprintf("%s.%d.", list, i))
	}
	return prefixes
}

func (r *request) list(name string) (values []string) {
	for i := 1; r.Has(fmt.Sprintf("%s.%d", name, i)); i++ {
		values = append(values, r.Get(fmt.Sprintf("%s.%d", name, i)))
	}
	return values
}

func (r *request) tags(kind string) map[string]string {
	tags := map[string]string{}
	for _, spec := range r.numbered("TagSpecification", "ResourceType") {
		for _, tag := range r.numbered(spec+"Tag", "Key") {
			if r.Get(spec+"ResourceType") == kind {
				tags[r.Get(tag+"Key")] = r.Get(tag + "Value")
			}
		}
	}
	return tags
}

// row is one thing in a list: what filters see of it, and its markup.
type row struct {
	fields, tags map[string]string
	body         xml
}

// describe answers with one page of the rows that pass the filters.
func (r *request) describe(set string, rows []row) (xml, *refusal) {
	for _, filter := range r.numbered("Filter", "Name") {
		name, patterns := r.Get(filter+"Name"), r.list(filter+"Value")
		for i, pattern := range patterns {
			patterns[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
		}
		wanted := regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
		tag, byTag := strings.CutPrefix(name, "tag:")
		if len(rows) > 0 && !byTag && !slices.Contains(slices.Collect(maps.Keys(rows[0].fields)), name) {
			return "", refuse("InvalidParameterValue", "the filter %q is invalid", name)
		}
		rows = slices.DeleteFunc(rows, func(r row) bool {
			if byTag {
				return !wanted.MatchString(r.tags[tag])
			}
			return !wanted.MatchString(r.fields[name])
		})
	}
	// EC2 may return fewer than were asked for, and callers have to follow the token.
	rows, next := emulator.Page(rows, r.Get("NextToken"), r.Get("MaxResults"), pageSizes[set])
	items := make([]xml, len(rows))
	for i, row := range rows {
		items[i] = item(row.body)
	}
	if next == "" {
		return element(set, items...), nil
	}
	return element(set, items...) + text("nextToken", next), nil
}

var pageSizes = map[string]int{
	"reservationSet": 100, "instanceTypeSet": 100, "instanceTypeOfferingSet": 1000, "spotPriceHistorySet": 1000,
	"regionInfo": 1000, "subnetSet": 1000, "imagesSet": 1000, "snapshotSet": 1000, "securityGroupInfo": 1000, "keySet": 5000,
}
