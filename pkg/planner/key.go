package planner

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// key spells out values so that equal ones give equal bytes. It is how pods, filters and tallies are told apart.
type key []byte

// message is any type of the Kubernetes API.
type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (k key) count(n int) key { return binary.AppendVarint(k, int64(n)) }

func (k key) number(n float64) key { return binary.LittleEndian.AppendUint64(k, math.Float64bits(n)) }

func (k key) text(s string) key { return append(k.count(len(s)), s...) }

func (k key) pairs(m map[string]string) key {
	if k = k.count(len(m)); len(m) == 0 {
		return k
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		k = k.text(name).text(m[name])
	}
	return k
}

// object adds an API object, or that there is none.
func object[T any, P interface {
	*T
	message
}](k key, m P) key {
	if m == nil {
		return k.count(-1)
	}
	size := m.Size()
	k = slices.Grow(k.count(size), size)
	k = k[:len(k)+size]
	_, _ = m.MarshalToSizedBuffer(k[len(k)-size:]) // the generated code has no way to fail
	return k
}

func objects[T any, P interface {
	*T
	message
}](k key, list []T) key {
	k = k.count(len(list))
	for i := range list {
		k = object(k, P(&list[i]))
	}
	return k
}
