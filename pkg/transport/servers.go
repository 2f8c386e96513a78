package transport

import (
	"slices"
	"strings"
	"sync"
)

// servers are the addresses to try: those that were given, then the members that a coordinator has told of.
type servers struct {
	given   []string
	onLearn func([]string)

	mu      sync.Mutex
	learned []string
	// current is the one that last answered.
	current string
}

func (s *servers) inOrder() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.given)
	for _, server := range s.learned {
		if !slices.Contains(all, server) {
			all = append(all, server)
		}
	}
	first := max(slices.Index(all, s.current), 0)
	return slices.Concat(all[first:], all[:first])
}

func (s *servers) prefer(server string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = server
}

func (s *servers) learn(members []string) {
	members = slices.DeleteFunc(slices.Clone(members), func(url string) bool { return !strings.HasPrefix(url, "https://") })
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(members) == 0 || slices.Equal(members, s.learned) {
		return
	}
	if s.learned = members; s.onLearn != nil {
		s.onLearn(members)
	}
}
