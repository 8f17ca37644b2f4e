// Package timing has the intervals of the server's loops, so that they can be read
// in one place and shortened in specs. Its values are immutable.
package timing

import "time"

// Intervals say how often the server does each of its chores. They pass in real
// time. What the server remembers, and for how long, goes by its clock instead.
type Intervals struct {
	// Tick is how often a loop looks at state that is in memory.
	Tick time.Duration

	// Heartbeat is how often a replica writes its record if nothing has changed.
	Heartbeat time.Duration
	// Silence is how long a replica may miss its heartbeats and still count as running.
	Silence time.Duration
	// Rollout is longer than an old and a new pod both answer during a rollout.
	Rollout time.Duration

	// Probe is how often a replica checks that the API servers call the webhook.
	Probe time.Duration
	// Patience is how long a change may take to reach the API servers and the other
	// replicas, before the status reports that it has not.
	Patience time.Duration
	// Rewrite is the least time between two changes of the registration. Every API
	// server compiles each one, and a tenant can edit policies in a loop.
	Rewrite time.Duration

	// Status is how long a replica waits before it looks at a status that was just
	// written, so that two replicas that disagree cannot start a fast write loop.
	Status time.Duration
	// Counts is the least time between two reports of one policy's refusals.
	Counts time.Duration

	// Checkpoint is the least time between two saves of the counts.
	Checkpoint time.Duration
	// History is the time between two saves of the history. It goes by the clock, because all replicas save together.
	History time.Duration
	// StoreInspection is how often the shared store is checked for lost counts.
	StoreInspection time.Duration

	// Resources is how often the cluster's resources and its API servers are listed.
	Resources time.Duration
	// Metrics is how often the API servers' metrics are read, which is costly.
	Metrics time.Duration
	// Storage replaces Metrics while a policy needs the size of etcd, or the storage guard refuses writes.
	Storage time.Duration
	// MetricsAfterTrouble replaces both after a sign that calls went unanswered.
	MetricsAfterTrouble time.Duration
}

// Default returns the intervals of a real installation.
func Default() Intervals {
	return Intervals{
		Tick:      time.Second,
		Heartbeat: 15 * time.Second, Silence: 40 * time.Second, Rollout: 20 * time.Second,
		Probe: 5 * time.Second, Patience: 3 * time.Second, Rewrite: time.Second,
		Status: 5 * time.Second, Counts: 10 * time.Second,
		Checkpoint: 10 * time.Second, History: 10 * time.Minute, StoreInspection: 5 * time.Second,
		Resources: 10 * time.Second,
		Metrics:   100 * time.Second, Storage: 20 * time.Second, MetricsAfterTrouble: 10 * time.Second,
	}
}
