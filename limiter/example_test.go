package limiter_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"sluice.dev/sluice/limiter"
)

// Each user may make two requests a minute, and all users together three.
func Example() {
	now := time.Now() // a frozen clock keeps the output steady
	store := limiter.NewMemory(limiter.MemoryOptions{Now: func() time.Time { return now }})

	for _, user := range []string{"a", "a", "a", "b", "b"} {
		verdict, err := store.Take(context.Background(), []limiter.Check{
			{Group: "each", Key: user, Limit: limiter.Limit{Requests: 2, Period: time.Minute}},
			{Group: "total", Limit: limiter.Limit{Algorithm: limiter.SlidingWindow, Requests: 3, Period: time.Minute}},
		}, 1)
		switch {
		case err != nil:
			log.Fatal(err)
		case verdict.Admitted():
			fmt.Println(user, "is admitted")
		default:
			fmt.Println(user, "must wait", verdict.Wait)
		}
	}
	// Output:
	// a is admitted
	// a is admitted
	// a must wait 30s
	// b is admitted
	// b must wait 1m0s
}
