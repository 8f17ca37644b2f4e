package server

import (
	"fmt"
	"runtime/debug"
	"strconv"
)

// memoryLimitVariable holds the container's memory limit in bytes. The chart fills it in
// through the downward API. It leaves the variable out if the container has no limit,
// because the downward API would then give the node's memory.
const memoryLimitVariable = "SLUICE_MEMORY_LIMIT"

// goMemoryShare is the part of the container's limit that Go's runtime aims to stay under.
// The rest is for the binary's pages and for bursts.
const goMemoryShare = 0.6

// limitMemory sets the soft memory limit of the whole process from the container's limit.
// It does nothing if the user has set GOMEMLIMIT, which the runtime has read already.
func limitMemory(getenv func(string) string) error {
	text := getenv(memoryLimitVariable)
	if text == "" || getenv("GOMEMLIMIT") != "" {
		return nil
	}
	bytes, err := strconv.ParseInt(text, 10, 64)
	if err != nil || bytes < 1 {
		return fmt.Errorf("$%s is %q, want a number of bytes above zero", memoryLimitVariable, text)
	}
	debug.SetMemoryLimit(int64(float64(bytes) * goMemoryShare))
	return nil
}
