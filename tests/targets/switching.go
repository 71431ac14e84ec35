// Keeps leaving its goroutines' stacks for the system stack: for the clock, the allocator and the
// collector. Short-lived goroutines recurse meanwhile. Each function has only one caller.
package main

import (
	"fmt"
	"time"
)

var (
	kept    [4096]*[16]*int
	elapsed time.Duration
)

//go:noinline
func readWallClock() { elapsed += time.Duration(time.Now().Nanosecond()) }

//go:noinline
func readSteadyClock(start time.Time) { elapsed += time.Since(start) }

//go:noinline
func allocate(i int) { kept[i%len(kept)] = new([16]*int) }

//go:noinline
func wall() {
	for i := 0; i < 100; i++ {
		readWallClock()
	}
}

//go:noinline
func steady(start time.Time) {
	for i := 0; i < 100; i++ {
		readSteadyClock(start)
	}
}

//go:noinline
func litter(round int) {
	for i := 0; i < 100; i++ {
		allocate(100*round + i)
	}
}

//go:noinline
func descend(depth, round int, start time.Time) {
	if depth > 0 {
		descend(depth-1, round, start)
		return
	}
	wall()
	steady(start)
	litter(round)
}

func work(round int, done chan bool) {
	descend(round%40, round, time.Now())
	done <- true
}

func main() {
	done := make(chan bool)

	for i := 0; i < 8; i++ {
		go work(i, done)
	}
	fmt.Println("ready")
	for round := 0; <-done; round++ {
		go work(round, done)
	}
}
