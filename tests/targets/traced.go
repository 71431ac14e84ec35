// Goroutines that sleep, change threads and outgrow their stacks inside a traced function.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var frame [200]int

	if depth == 0 {
		time.Sleep(20 * time.Millisecond)
		runtime.GC()
		return 0
	}
	frame[depth] = grow(depth-1) + 1
	return frame[depth]
}

//go:noinline
func work(id int, name string) int {
	return grow(49) + id + len(name)
}

func main() {
	var all sync.WaitGroup

	for id := 0; id < 8; id++ {
		all.Add(1)
		go func(id int) {
			if work(id, "worker, with no NUL"[:6]) != 55+id {
				panic("harmed")
			}
			all.Done()
		}(id)
	}
	all.Wait()
	fmt.Println("unharmed")
}
