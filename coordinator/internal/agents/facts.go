package agents

import (
	"context"
	"encoding/json"
	"log/slog"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// recordFacts stores what an agent says of its version and GPUs, if that is news.
func (s *Service) recordFacts(ctx context.Context, m *api.Machine, facts *agentapi.Facts) error {
	if facts == nil {
		return nil
	}
	edit := func(m *api.Machine) {
		m.Enrolment.AgentVersion, m.Enrolment.Hardware.GPUs = api.Printable(facts.AgentVersion, 64), facts.GPUs.Sound()
		if m.SelfManaged() {
			m.Enrolment.Hardware.GPUs.Describe(&m.Offer)
		}
	}
	edited := *m
	if edit(&edited); reflect.DeepEqual(&edited, m) {
		return nil
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		records.EditMachine(tx, m, edit)
		return nil
	})
}

// LabelGPUs keeps the accelerator labels of self-managed nodes true. A kubelet sets labels only when it registers, and
// a card or its driver can come later.
func (s *Service) LabelGPUs(ctx context.Context) {
	wake.Loop(ctx, time.Minute, func(ctx context.Context) {
		for _, m := range records.Living(s.Store.State()) {
			if !m.SelfManaged() || m.Role != api.Worker || m.Phase != api.Ready {
				continue
			}
			if err := s.labelGPUs(ctx, m); err != nil && ctx.Err() == nil {
				slog.Warn("cannot label a node's GPUs", "machine", m.Name, "error", err)
			}
		}
	}, &s.Store.Changed)
}

func (s *Service) labelGPUs(ctx context.Context, m *api.Machine) error {
	node := s.View.NodeOf(m)
	if node == nil {
		return nil
	}
	want, changes := m.NodeLabels(), map[string]*string{}
	for _, key := range []string{api.LabelAcceleratorName, api.LabelAcceleratorCount, api.LabelAcceleratorMemory} {
		switch value := want[key]; value {
		case node.Labels[key]:
		case "":
			changes[key] = nil
		default:
			changes[key] = &value
		}
	}
	if len(changes) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": changes}})
	if err == nil {
		_, err = s.View.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
