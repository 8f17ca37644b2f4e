// Package valkey is a limiter.Store on Valkey, or on Redis 7 or later:
// standalone, under Sentinel or as a Cluster.
//
// A decision is one call of one script, on the server's clock, however many
// limits apply. Keys expire by themselves once their buckets are as good as new.
//
// Locking: the connection is swapped atomically. One mutex guards the refusals that
// a Store remembers, and is never held during a call to the server.
package valkey

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	valkeygo "github.com/valkey-io/valkey-go"

	"sluice.dev/sluice/limiter"
)

//go:embed take.lua
var takeScript string

// closeTimeout bounds the wait for a connection to close.
const closeTimeout = time.Second

// A Store is safe for concurrent use.
type Store struct {
	option   valkeygo.ClientOption
	password func() (string, error) // nil if the option's password stands
	prefix   string
	timeout  time.Duration
	script   *valkeygo.Lua
	now      func() time.Time // only times remembered refusals
	client   atomic.Pointer[valkeygo.Client]
	refusals refusals
}

// New checks the options and returns a store that has yet to Connect.
func New(options Options) (*Store, error) {
	option, err := options.client()
	if err != nil {
		return nil, err
	}
	if options.Installation == "" || strings.ContainsAny(options.Installation, "{}") {
		return nil, fmt.Errorf("the installation is named %q: want a name without braces", options.Installation)
	}
	return &Store{
		option:   option,
		password: options.credentials().Password,
		timeout:  options.Timeout,
		prefix:   keyPrefix(options.Installation),
		script:   valkeygo.NewLuaScript(takeScript),
		now:      time.Now,
	}, nil
}

// Connect finds the server and connects to it, giving each address a few
// seconds at most. Calling it again replaces the connection.
func (s *Store) Connect() error {
	option := s.option
	if s.password != nil {
		var err error
		if option.Password, err = s.password(); err != nil {
			return fmt.Errorf("valkey: looking up the password: %w", err)
		}
	}
	option.Sentinel.Password = cmp.Or(option.Sentinel.Password, option.Password)
	client, err := valkeygo.NewClient(option)
	if err != nil {
		return fmt.Errorf("valkey: connecting: %w", err)
	}
	s.replace(&client)
	return nil
}

// Close closes the connection. It waits for that for a second at most.
func (s *Store) Close() { s.replace(nil) }

func (s *Store) replace(client *valkeygo.Client) {
	old := s.client.Swap(client)
	if old == nil {
		return
	}
	// A client that is waiting for a frozen Sentinel closes only once it has
	// given up on that Sentinel. It can do so without us.
	closed := make(chan struct{})
	go func() {
		(*old).Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// Take implements limiter.Store. A call that fails may have charged, so do not
// repeat it. A request that is known to be refused is answered without asking
// the server; its other checks are then not weighed, and get a zero Verdict.
// A request that asks for a Balance always goes to the server.
func (s *Store) Take(ctx context.Context, checks []limiter.Check, cost int) (limiter.Verdict, error) {
	if err := limiter.Validate(checks, cost); err != nil {
		return limiter.Verdict{}, err
	}
	var few [4]bucketID
	ids := few[:0]
	for i := range checks {
		ids = append(ids, idOf(&checks[i]))
	}

	if asked := s.now(); !s.refusals.recall(ids, checks, cost, asked) {
		if err := s.ask(ctx, ids, checks, cost); err != nil {
			return limiter.Verdict{}, fmt.Errorf("valkey: %w", err)
		}
		s.refusals.remember(ids, checks, cost, asked)
	}
	return limiter.Combine(checks), nil
}

func (s *Store) ask(ctx context.Context, ids []bucketID, checks []limiter.Check, cost int) error {
	keys, args := make([]string, len(checks)), make([]string, len(checks))
	for i := range checks {
		keys[i], args[i] = ids[i].key(s.prefix), encodeCheck(&checks[i], cost)
	}
	result, err := s.run(ctx, s.script, keys, args)
	if err != nil {
		return err
	}
	reply, err := result.AsIntSlice()
	if err != nil {
		return err
	}
	return decodeReply(reply, checks)
}

// ErrTooOld is in the error of every call to a server that cannot run the Store's scripts.
var ErrTooOld = errors.New("the server is too old, and must be Valkey, or Redis 7 or later")

// run keeps to the deadline even where the client does not: it ignores the
// context while it waits for another caller's dial, or for room in its queue.
func (s *Store) run(ctx context.Context, script *valkeygo.Lua, keys, args []string) (valkeygo.ValkeyResult, error) {
	client := s.client.Load()
	if client == nil {
		return valkeygo.ValkeyResult{}, errors.New("not connected")
	}
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	done := make(chan valkeygo.ValkeyResult, 1)
	go func() { done <- script.Exec(ctx, *client, keys, args) }()
	select {
	case result := <-done:
		// Before Redis 7, a script's first line cannot name its language.
		if err := result.Error(); err != nil && strings.Contains(err.Error(), "unexpected symbol near '#'") {
			return result, fmt.Errorf("%w: %w", ErrTooOld, err)
		}
		return result, result.Error()
	case <-ctx.Done():
		return valkeygo.ValkeyResult{}, ctx.Err()
	}
}
