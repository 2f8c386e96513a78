package podnet

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"drover.dev/drover/pkg/agentapi"
)

// enforcerTable and enforcerQueue are kube-network-policies', as deploy/network-policy.yaml runs it.
const enforcerTable = "kube-network-policies"

var enforcerQueue = regexp.MustCompile(`(?m)^\s*98\s`)

// Policy tells from the kernel itself whether NetworkPolicy is enforced here.
type Policy struct {
	tried, possible bool
}

// State looks for the enforcer's rules, and for a process that reads their queue.
func (p *Policy) State() (agentapi.PolicyState, error) {
	if !p.tried {
		var err error
		if p.possible, err = kernelCanQueue(); err != nil {
			return "", fmt.Errorf("find out whether the kernel can enforce NetworkPolicy: %w", err)
		}
		p.tried = true
	}
	if !p.possible {
		return agentapi.PolicyImpossible, nil
	}
	queues, _ := os.ReadFile("/proc/thread-self/net/netfilter/nfnetlink_queue") // missing until a queue is first opened
	if !enforcerQueue.Match(queues) {
		return agentapi.PolicyWaiting, nil
	}
	if _, err := new(nftables.Conn).ListTableOfFamily(enforcerTable, nftables.TableFamilyINet); err == nil {
		return agentapi.PolicyEnforced, nil
	}
	return agentapi.PolicyWaiting, nil
}

// kernelCanQueue adds a queue rule that no packet meets, and takes it away in the same transaction.
func kernelCanQueue() (bool, error) {
	var conn nftables.Conn
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "drover-trial"})
	conn.AddRule(&nftables.Rule{Table: table, Chain: conn.AddChain(&nftables.Chain{Table: table, Name: "trial"}), Exprs: []expr.Any{&expr.Queue{}}})
	conn.DelTable(table)
	err := conn.Flush()
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EOPNOTSUPP) {
		return false, nil
	}
	return err == nil, err
}
