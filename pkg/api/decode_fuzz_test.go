package api

import (
	"bytes"
	"encoding/json"
	"testing"
)

// FuzzDecodeFleet requires that whatever is accepted reads back the same from the store.
func FuzzDecodeFleet(f *testing.F) {
	f.Add([]byte(`{"apiVersion":"drover.dev/v1","kind":"Fleet","metadata":{"name":"a"},"spec":{"account":"a","regions":["r"]}}`))
	f.Add([]byte(`{"apiVersion":"drover.dev/v1","kind":"Fleet","metadata":{"name":"a"},"spec":{"account":"a","regions":["r"],"joinTimeout":"90s",
		"limits":{"hourlyCost":1.5},"disruption":{"budget":"20%"},"size":{"min":1,"headroom":{"cpu":"500m"}},"template":{"labels":{"a":"b"}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var fleet, again Fleet
		if Decode(data, &fleet) != nil {
			return
		}
		if fleet.Default(); fleet.Validate() != nil {
			return
		}
		stored, err := json.Marshal(fleet)
		if err == nil {
			err = Decode(stored, &again)
		}
		if restored, _ := json.Marshal(again); err != nil || !bytes.Equal(stored, restored) {
			t.Errorf("%s reads back as %s (%v)", stored, restored, err)
		}
	})
}

func depthOf(data []byte) (deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		switch token, err := decoder.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
}

func FuzzCheckNesting(f *testing.F) {
	f.Add(`["\"[", {"a": "\\"}]`, MaxNesting-2)
	f.Add(`[[[]]]`, MaxNesting-2)
	f.Fuzz(func(t *testing.T, inner string, levels int) {
		levels = min(max(levels, 0), 2*MaxNesting)
		data := bytes.Join([][]byte{bytes.Repeat([]byte("["), levels), []byte(inner), bytes.Repeat([]byte("]"), levels)}, nil)
		if err := CheckNesting(data); json.Valid(data) && (err != nil) != (depthOf(data) > MaxNesting) {
			t.Errorf("CheckNesting = %v at depth %d", err, depthOf(data))
		}
	})
}

func FuzzDurationText(f *testing.F) {
	for _, text := range []string{"90s", "1h30m", "7d", "65535d", "-1h", "0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, again Duration
		if d.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); err != nil || again != d || text[0] != '-' && d < 0 {
			t.Errorf("%q is %s, which reads back as %s (%v)", text, d, again, err)
		}
	})
}
