package cluster

import (
	"errors"
	"net"
	"slices"
	"sync"
)

// A Service does kube-proxy's job for Sluice's replicas. It hands each new connection
// to its next endpoint, and leaves alone those that are open.
type Service struct {
	*Relay

	mu        sync.Mutex
	endpoints []*Replica
	next      int
}

func newService() (s *Service, err error) {
	s = &Service{}
	if s.Relay, err = newRelay(0, s.dial); err != nil {
		return nil, err
	}
	return s, nil
}

// SetEndpoints says where new connections go.
func (s *Service) SetEndpoints(replicas ...*Replica) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = slices.Clone(replicas)
}

func (s *Service) dial(net.Conn) (net.Conn, error) {
	s.mu.Lock()
	s.next++
	endpoints, next := s.endpoints, s.next
	s.mu.Unlock()
	if len(endpoints) == 0 {
		return nil, errors.New("the Service has no endpoints")
	}
	return net.Dial("tcp", endpoints[next%len(endpoints)].Webhook)
}
