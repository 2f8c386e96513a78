package api

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
)

// Money is an amount in billionths of a currency unit, so that sums of prices are exact. In JSON it is a decimal number.
type Money int64

// Unit is one dollar or one euro.
const Unit Money = 1e9

// HoursPerMonth is the average that the clouds use for monthly estimates.
const HoursPerMonth = 730

// Currency is an ISO 4217 code.
type Currency string

// The currencies of the clouds' price lists.
const (
	USD Currency = "USD"
	EUR Currency = "EUR"
)

// MoneyFromFloat rounds an amount of whole units to Money.
func MoneyFromFloat(units float64) Money { return Money(math.Round(units * float64(Unit))) }

// ParseMoney reads a decimal amount such as "0.0088".
func ParseMoney(s string) (Money, error) {
	units, err := strconv.ParseFloat(s, 64)
	if err != nil || !(math.Abs(units) < 1e9) {
		return 0, fmt.Errorf("%q is not an amount of money: write a number such as 0.17", s)
	}
	return MoneyFromFloat(units), nil
}

// Float returns the amount in whole units.
func (m Money) Float() float64 { return float64(m) / float64(Unit) }

// Times returns the amount scaled by a rate.
func (m Money) Times(rate float64) Money { return MoneyFromFloat(m.Float() * rate) }

func (m Money) String() string { return strconv.FormatFloat(m.Float(), 'f', -1, 64) }

// MarshalJSON writes a decimal number.
func (m Money) MarshalJSON() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalJSON reads a decimal number, quoted or not.
func (m *Money) UnmarshalJSON(data []byte) error {
	parsed, err := ParseMoney(strings.Trim(string(data), `"`))
	if err != nil {
		// The decoder adds the field's path to errors of this type only.
		return &json.UnmarshalTypeError{Value: string(data), Type: reflect.TypeFor[Money]()}
	}
	*m = parsed
	return nil
}
