package converge

import "context"

func (*agent) monitoringLoops() []func(context.Context) { return nil }
