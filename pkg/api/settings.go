package api

import (
	"maps"
	"regexp"
	"slices"
)

// Settings are the choices that hold for the whole cluster.
type Settings struct {
	TypeMeta
	Spec SettingsSpec `json:"spec"`
}

// SettingsSpec is the operator's wish.
type SettingsSpec struct {
	Currency      Currency             `json:"currency,omitempty" doc:"Costs are compared and shown in it. Default: that of the first Fleet."`
	ExchangeRates map[Currency]float64 `json:"exchangeRates,omitempty" doc:"What one unit of each other currency is worth in it."`
	Limits        Limits               `json:"limits,omitzero" doc:"For all Fleets together."`
	Scheduling    Scheduling           `json:"scheduling,omitzero"`
}

// Rate returns what one unit of a currency is worth in the cluster's own.
func (s *SettingsSpec) Rate(from Currency) (rate float64, known bool) {
	if s.Currency == "" || from == s.Currency {
		return 1, true
	}
	rate, known = s.ExchangeRates[from]
	return rate, known
}

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

// Validate returns the settings' Problems.
func (s *Settings) Validate() error {
	var p Problems
	s.validate(KindSettings, &p)
	if (s.Spec.Currency != "" || len(s.Spec.ExchangeRates) > 0) && !currencyCode.MatchString(string(s.Spec.Currency)) {
		p.Add("spec.currency", "%q is not a currency: use a code such as USD or EUR", s.Spec.Currency)
	}
	for _, currency := range slices.Sorted(maps.Keys(s.Spec.ExchangeRates)) {
		if !currencyCode.MatchString(string(currency)) || s.Spec.ExchangeRates[currency] <= 0 {
			p.Add("spec.exchangeRates."+string(currency), "write a currency's code and a rate above 0, such as EUR: 1.17")
		}
	}
	s.Spec.Limits.validate("spec.limits", &p)
	return p.Err()
}
