package api

// Placement says how far Drover helps the scheduler.
type Placement struct {
	Bind    *bool `json:"bind,omitempty" doc:"Bind pods to the machine that was bought for them. Default true."`
	Webhook *bool `json:"webhook,omitempty" doc:"Keep new pods off nodes that cannot run their images. Default true."`
}

// Binds reports whether Drover binds pods itself.
func (p Placement) Binds() bool { return p.Bind == nil || *p.Bind }

// Admits reports whether the admission webhook is installed.
func (p Placement) Admits() bool { return p.Webhook == nil || *p.Webhook }
