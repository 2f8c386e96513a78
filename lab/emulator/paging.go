package emulator

import (
	"strconv"
	"sync"

	"golang.org/x/time/rate"
)

// Page returns the items from a token on, and the token for the rest. size is the caller's wish, if it has one.
func Page[T any](items []T, token, size string, most int) (page []T, next string) {
	first, _ := strconv.Atoi(token)
	if wish, _ := strconv.Atoi(size); wish > 0 {
		most = min(most, wish)
	}
	first = min(max(first, 0), len(items))
	if first+most >= len(items) {
		return items[first:], ""
	}
	return items[first : first+most], strconv.Itoa(first + most)
}

// Buckets are a cloud's rate limits. The zero value is ready to use.
type Buckets struct{ all sync.Map }

// Allow takes a token from a bucket, which starts full.
func (b *Buckets) Allow(name string, size int, perSecond rate.Limit) bool {
	bucket, _ := b.all.LoadOrStore(name, rate.NewLimiter(perSecond, size))
	return bucket.(*rate.Limiter).Allow()
}
