package health

import "context"

// Tick is one turn of Run, with the records that the watch has delivered.
func (r *Replicas) Tick(watched map[string]string) {
	if r.isDue(context.Background(), watched) {
		_, _ = r.publish(context.Background())
	}
}

// Step is one turn of Start.
func (m *FailOpenMonitor) Step() {
	m.watch()
	m.step(context.Background())
}
