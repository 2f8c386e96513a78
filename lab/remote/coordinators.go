package remote

// The commands of a simulated lab with several coordinators, which are numbered from 1.
const (
	// Isolate cuts a coordinator, or with 0 the leader, off from the other members, and returns its number. Operators,
	// agents, the cluster and the clouds still reach it.
	Isolate Command[int, int] = "isolate"
	// Heal ends an isolation.
	Heal Command[None, None] = "heal"
	// ProcessID returns that of a coordinator, or with 0 of the leader.
	ProcessID Command[int, int] = "process-id"
	// KillMember is Kill for a coordinator by its number.
	KillMember Command[int, None] = "kill-member"
)
