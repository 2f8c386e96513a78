package access

import (
	"context"
	"fmt"
	"strings"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// auditKey is an entry's number, padded so that keys sort by age.
type auditKey string

const (
	audit      store.Table[auditKey, api.AuditEntry] = "audit"
	auditCount store.Table[string, uint64]           = "auditCount"

	// mostAudited bounds the log in the store. Every entry also goes to the coordinator's own log.
	mostAudited = 10000
	mostChanged = 20
)

func keyOf(number uint64) auditKey { return auditKey(fmt.Sprintf("%016d", number)) }

func audited(s *store.State) uint64 {
	if count := auditCount.Get(s, "entries"); count != nil {
		return *count
	}
	return 0
}

// nextAuditKey makes room for one more entry.
func nextAuditKey(tx *store.Tx) auditKey {
	number := audited(tx.State) + 1
	auditCount.Put(tx, "entries", &number)
	if number > mostAudited {
		audit.Delete(tx, keyOf(number-mostAudited))
	}
	return keyOf(number)
}

// Record adds an entry for a change that is not made through the Guard, with what the transaction has changed so far.
func Record(tx *store.Tx, entry api.AuditEntry) {
	entry.Changed = tx.Touched()
	audit.Put(tx, nextAuditKey(tx), &entry)
}

// RecordNow puts the request in the audit log ahead of an act after which this member cannot write. It leaves no
// receipt, so a repeat of the request is run again.
func RecordNow(ctx context.Context, s *store.Store) error {
	entry, _ := ctx.Value(entryKey{}).(api.AuditEntry)
	return s.Update(store.WithRider(ctx, func(*store.Tx) {}), func(tx *store.Tx) error {
		Record(tx, entry)
		return nil
	})
}

type entryKey struct{}

// latest returns the newest entries first, of one token or, with "", of all.
func latest(s *store.State, of api.AccessTokenName, most int) []api.AuditEntry {
	entries, count := []api.AuditEntry{}, audited(s)
	for number := count; number > 0 && count-number < mostAudited && len(entries) < most; number-- {
		if entry := audit.Get(s, keyOf(number)); entry != nil && (of == "" || entry.Token == of) {
			entries = append(entries, *entry)
		}
	}
	return entries
}

func shorten(path string) string { return strings.ToValidUTF8(path[:min(len(path), 300)], "") }
