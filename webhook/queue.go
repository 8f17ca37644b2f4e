package webhook

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// bodyBudget is the memory that all large reviews share.
	bodyBudget = maxBody

	// laneBudget is how much one user, or one namespace, may have in use or in
	// the shared queue. A single review may be larger.
	laneBudget = bodyBudget / 2
)

// A queue shares out the memory for large reviews. Each review waits in its
// user's lane, then in its namespace's, and only then with everybody else. A
// flood therefore waits behind itself, and has only a few reviews ahead of others.
type queue struct {
	shared *semaphore.Weighted

	mu    sync.Mutex
	lanes map[laneID]*lane
}

type laneID struct {
	user, namespace string // only one is set
}

type lane struct {
	*semaphore.Weighted
	reviews int
}

func newQueue() *queue {
	return &queue{shared: semaphore.NewWeighted(bodyBudget), lanes: map[laneID]*lane{}}
}

// enter waits until there is memory for a review. The caller must call leave
// once it is done with the review, and also after an error.
func (q *queue) enter(ctx context.Context, user, namespace string, size int64) (leave func(), err error) {
	var undo []func()
	leave = func() {
		for _, step := range undo {
			step()
		}
	}
	acquire := func(s *semaphore.Weighted, n int64) error {
		err := s.Acquire(ctx, n)
		if err == nil {
			undo = append(undo, func() { s.Release(n) })
		}
		return err
	}

	for _, id := range []laneID{{user: user}, {namespace: namespace}} {
		if id == (laneID{}) {
			continue
		}
		undo = append(undo, func() { q.count(id, -1) })
		if err := acquire(q.count(id, 1).Weighted, min(size, laneBudget)); err != nil {
			return leave, err
		}
	}
	return leave, acquire(q.shared, size)
}

// count changes the number of reviews in a lane. A lane exists while it has any.
func (q *queue) count(id laneID, change int) *lane {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[id]
	if l == nil {
		l = &lane{Weighted: semaphore.NewWeighted(laneBudget)}
		q.lanes[id] = l
	}
	l.reviews += change
	if l.reviews == 0 {
		delete(q.lanes, id)
	}
	return l
}
