package whatif

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
)

// Ours decodes and checks a Fleet or the Settings. The Fleet is as it was written, without its defaults.
func Ours(doc documents.Document) (fleet *api.Fleet, settings *api.Settings, err error) {
	var header api.TypeMeta
	_ = json.Unmarshal(doc.JSON, &header) // without a kind, the last case explains
	switch header.Kind {
	case api.KindFleet:
		fleet = &api.Fleet{}
		if err := api.Decode(doc.JSON, fleet); err != nil {
			return nil, nil, err
		}
		checked := *fleet
		checked.Default()
		return fleet, nil, checked.Validate()
	case api.KindSettings:
		settings = &api.Settings{}
		if err := api.Decode(doc.JSON, settings); err != nil {
			return nil, nil, err
		}
		return nil, settings, settings.Validate()
	}
	return nil, nil, api.Invalid("kind", "%q is not Drover's: use Fleet or Settings, and give Kubernetes' own objects to kubectl", header.Kind)
}

var (
	// quantityPath matches the fields that hold quantities, in the kinds that are read.
	quantityPath = regexp.MustCompile(`(\.resources\.(requests|limits)|spec\.overhead|\.podFixed|\.allocatedResources|` +
		`(status|spec)\.(capacity|allocatable)|\.limits\[[0-9]+\]\.(default|defaultRequest|max|min|maxLimitRequestRatio))\.|\.(sizeLimit|divisor)$`)
	// suspect is what a negative quantity or one with a long exponent must contain. The second takes hours to parse.
	suspect      = regexp.MustCompile(`:[\s"]*-[0-9.]|[eE][-+]?[0-9]{3,}[^0-9a-z]`)
	longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3,}$`)
)

// decode reads a Kubernetes object. A field that it does not know is only warned of: it may be of a newer version.
func decode(doc documents.Document, into metav1.Object) (warnings []string, err error) {
	if suspect.Match(doc.JSON) {
		if err := checkQuantities(doc); err != nil {
			return nil, err
		}
	}
	unknown, err := kjson.UnmarshalStrict(doc.JSON, into)
	if err != nil {
		if err := checkQuantities(doc); err != nil {
			return nil, err
		}
		return nil, doc.Blame(api.Decode(doc.JSON, into))
	}
	for _, err := range unknown {
		field, ok := errors.AsType[kjson.FieldError](err)
		if ok && strings.HasPrefix(field.FieldPath(), "spec") {
			warnings = append(warnings, fmt.Sprintf("%s: %v is passed over: check its spelling and indentation", doc.Locate(field.FieldPath()), err))
		}
	}
	return warnings, nil
}

func checkQuantities(doc documents.Document) error {
	for f := range doc.Fields() {
		if !quantityPath.MatchString(f.Path) || strings.Contains(f.Path, "managedFields") || string(f.JSON) == "null" {
			continue
		}
		text := strings.TrimSpace(strings.Trim(string(f.JSON), `"`))
		if !longExponent.MatchString(text) {
			if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 {
				continue
			}
		}
		return fmt.Errorf("%s: %s: %.60q is not a quantity: write 0 or more, such as 500m or 2 for CPU, and 512Mi or 4Gi for memory", doc.At(f.Offset), f.Path, text)
	}
	return nil
}
