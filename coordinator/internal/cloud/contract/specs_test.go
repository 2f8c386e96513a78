package contract

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/pkg/api"
)

var hetznerSpec = flag.String("hetzner-spec", "", "Hetzner's OpenAPI document, to hold every call and answer against")

// judges hold every exchange of every test against a document: the vendor's own, or for AWS our policy.
var judges = map[api.Provider]func(exchange) []string{}

func TestMain(m *testing.M) {
	flag.Parse()
	module, err := exec.CommandContext(context.Background(), "go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	var google, hetzner spec
	for _, document := range []string{"compute/v1/compute-api.json", "cloudbilling/v1/cloudbilling-api.json"} {
		err = errors.Join(err, google.addDiscovery(filepath.Join(strings.TrimSpace(string(module)), document)))
	}
	if judges[api.GCP] = google.judge; *hetznerSpec != "" {
		judges[api.Hetzner], err = hetzner.judge, errors.Join(err, hetzner.addOpenAPI(*hetznerSpec))
	}
	allowed, policyErr := readPolicy("../../../../deploy/policies/aws.json")
	if judges[api.AWS] = allowed.judge; errors.Join(err, policyErr) != nil {
		log.Fatal(errors.Join(err, policyErr))
	}
	m.Run()
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// schema is the part of JSON Schema that both kinds of document use.
type schema struct {
	Ref                  string `json:"$ref"`
	Type                 oneOrMany
	Properties           map[string]*schema
	AdditionalProperties json.RawMessage
	Items                *schema
	Enum                 []any
	Required             json.RawMessage
	AllOf, OneOf         []*schema
}

type oneOrMany []string

func (o *oneOrMany) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = fmt.Appendf(nil, "[%s]", data)
	}
	return json.Unmarshal(data, (*[]string)(o))
}

type method struct {
	verb           string
	path           *regexp.Regexp
	query          []string
	request, reply *schema
	// status is that of success, if the document says.
	status string
	named  map[string]*schema
}

type spec struct{ methods []method }

var pathParameter = regexp.MustCompile(`\{[^}]+\}`)

func pathOf(template string) *regexp.Regexp {
	return regexp.MustCompile("^" + pathParameter.ReplaceAllString(template, "[^/]+") + "$")
}

func (s *spec) addDiscovery(path string) error {
	type resource struct {
		Methods map[string]struct {
			HTTPMethod, FlatPath string
			Parameters           map[string]struct{}
			Request, Response    *schema
		}
		Resources map[string]resource
	}
	document, err := readJSON[struct {
		resource
		ServicePath string
		Parameters  map[string]struct{}
		Schemas     map[string]*schema
	}](path)
	var add func(resource)
	add = func(r resource) {
		for _, m := range r.Methods {
			s.methods = append(s.methods, method{
				verb: m.HTTPMethod, path: pathOf("/" + document.ServicePath + m.FlatPath), request: m.Request, reply: m.Response, named: document.Schemas,
				query: slices.AppendSeq(slices.Collect(maps.Keys(m.Parameters)), maps.Keys(document.Parameters)),
			})
		}
		for _, below := range r.Resources {
			add(below)
		}
	}
	add(document.resource)
	return err
}

func (s *spec) addOpenAPI(path string) error {
	type body struct {
		Content map[string]struct{ Schema *schema }
	}
	document, err := readJSON[struct {
		Paths map[string]map[string]struct {
			Parameters  []struct{ Name string }
			RequestBody body
			Responses   map[string]body
		}
	}](path)
	for path, verbs := range document.Paths {
		for verb, operation := range verbs {
			m := method{verb: strings.ToUpper(verb), path: pathOf("/v1" + path), request: operation.RequestBody.Content["application/json"].Schema}
			m.status = slices.Min(slices.Collect(maps.Keys(operation.Responses)))
			m.reply = operation.Responses[m.status].Content["application/json"].Schema
			for _, parameter := range operation.Parameters {
				m.query = append(m.query, parameter.Name)
			}
			s.methods = append(s.methods, m)
		}
	}
	return err
}

func (s *spec) judge(e exchange) (faults []string) {
	at := slices.IndexFunc(s.methods, func(m method) bool { return m.verb == e.Method && m.path.MatchString(e.URL.Path) })
	if e.URL.Path == "/token" {
		return nil
	} else if at < 0 {
		return []string{"no such method"}
	}
	m := s.methods[at]
	for name := range e.URL.Query() {
		// The SDK sends the version of the API that it was made for.
		if !slices.Contains(m.query, name) && name != "$apiVersion" {
			faults = append(faults, "no such parameter: "+name)
		}
	}
	faults = append(faults, m.checkJSON("request", m.request, e.sent)...)
	if e.status >= 300 {
		return faults
	}
	if m.status != "" && m.status != fmt.Sprint(e.status) {
		faults = append(faults, fmt.Sprintf("status %d, want %s", e.status, m.status))
	}
	return append(faults, m.checkJSON("answer", m.reply, e.reply)...)
}

func (m *method) checkJSON(where string, s *schema, data []byte) []string {
	var value any
	if s == nil || json.Unmarshal(data, &value) != nil {
		if (s == nil) != (len(data) == 0) {
			return []string{where + ": a body that is missing, or not expected"}
		}
		return nil
	}
	return m.check(where, s, value)
}

func typeOf(value any) string {
	return map[string]string{"<nil>": "null", "bool": "boolean", "float64": "number", "string": "string", "[]interface {}": "array"}[fmt.Sprintf("%T", value)]
}

// merged joins the parts of an object, of which the last is the most exact.
func merged(parts []*schema) *schema {
	whole := *parts[len(parts)-1]
	whole.Properties = map[string]*schema{}
	for _, part := range parts {
		maps.Copy(whole.Properties, part.Properties)
	}
	return &whole
}

// sentAsNumbers are IDs that Hetzner's document has as text, and its own SDK sends as numbers.
var sentAsNumbers = []string{"request.image", "request.ssh_keys[]"}

// check knows types, enumerations, and fields that are required or unknown.
func (m *method) check(where string, s *schema, value any) (faults []string) {
	if s.Ref != "" {
		return m.check(where, m.named[s.Ref], value)
	}
	if len(s.AllOf) > 0 {
		return m.check(where, merged(s.AllOf), value)
	}
	if len(s.OneOf) > 0 {
		if slices.ContainsFunc(s.OneOf, func(choice *schema) bool { return len(m.check(where, choice, value)) == 0 }) {
			return nil
		}
		return m.check(where, s.OneOf[0], value)
	}
	kind := cmp.Or(typeOf(value), "object")
	if kind == "number" && slices.Contains(sentAsNumbers, where) {
		return faults
	}
	if len(s.Type) > 0 && !slices.Contains(s.Type, kind) && (kind != "number" || !slices.Contains(s.Type, "integer")) {
		return append(faults, fmt.Sprintf("%s: %s, want %v", where, kind, s.Type))
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			faults = append(faults, m.check(where+"[]", cmp.Or(s.Items, &schema{}), item)...)
		}
	case map[string]any:
		faults = append(faults, m.checkFields(where, s, value)...)
	case string:
		if len(s.Enum) > 0 && !slices.Contains(s.Enum, any(value)) {
			faults = append(faults, fmt.Sprintf("%s: %q, want one of %v", where, value, s.Enum))
		}
	}
	return faults
}

// sinceTheDocument are fields that Hetzner has added or dropped since its document was saved, and that its SDK follows.
var sinceTheDocument = []string{"datacenter", "deprecation"}

func (m *method) checkFields(where string, s *schema, fields map[string]any) (faults []string) {
	var required []string
	_ = json.Unmarshal(s.Required, &required) // a discovery document has none
	for _, name := range required {
		if _, present := fields[name]; !present && !slices.Contains(sinceTheDocument, name) {
			faults = append(faults, where+"."+name+": missing")
		}
	}
	for name, field := range fields {
		if known := s.Properties[name]; known != nil {
			faults = append(faults, m.check(where+"."+name, known, field)...)
		} else if s.Properties != nil && s.AdditionalProperties == nil && !slices.Contains(sinceTheDocument, name) {
			faults = append(faults, where+"."+name+": no such field")
		}
	}
	return faults
}

// policy is the actions that an IAM policy allows, without their service.
type policy []string

func readPolicy(path string) (allowed policy, err error) {
	document, err := readJSON[struct{ Statement []struct{ Action oneOrMany } }](path)
	for _, statement := range document.Statement {
		for _, action := range statement.Action {
			_, name, _ := strings.Cut(action, ":")
			allowed = append(allowed, name)
		}
	}
	return allowed, err
}

func (p policy) judge(e exchange) []string {
	form, _ := url.ParseQuery(string(e.sent))
	_, target, _ := strings.Cut(e.Header.Get("X-Amz-Target"), ".")
	if action := cmp.Or(target, form.Get("Action")); !slices.Contains(p, action) {
		return []string{"deploy/policies/aws.json does not allow " + action}
	}
	return nil
}

// judge reports each kind of fault once.
func (w *wire) judge(t *testing.T) {
	t.Helper()
	seen := map[string]bool{}
	for _, e := range w.calls() {
		if judges[w.Provider] == nil {
			return
		}
		for _, fault := range judges[w.Provider](e) {
			if !seen[fault] {
				t.Errorf("%s %s: %s", e.Method, e.URL.Path, fault)
			}
			seen[fault] = true
		}
	}
}

func TestTheJudgeOfGCPFindsFaults(t *testing.T) {
	const instances = "/compute/v1/projects/p/zones/z/instances"
	for want, e := range map[string]struct{ target, sent, reply string }{
		"no such method":          {instances + "/a/b", `{}`, `{}`},
		"no such parameter":       {instances + "?token=1", `{}`, `{}`},
		"request.label: no such":  {instances, `{"label": {}}`, `{}`},
		"answer.id: number, want": {instances, `{}`, `{"id": 1}`},
		`answer.status: "GOING"`:  {instances, `{}`, `{"status": "GOING"}`},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, e.target, nil)
		if got := judges[api.GCP](exchange{Request: request, sent: []byte(e.sent), reply: []byte(e.reply), status: http.StatusOK}); len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("found %q, want %s", got, want)
		}
	}
}
