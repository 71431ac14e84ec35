// Parks one goroutine in a system call and one in a loop, at the ends of known call chains.
package main

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
)

type table struct{ arrived int32 }

//go:noinline
func (t *table) sleepHere() {
	var pipe [2]int

	syscall.Pipe(pipe[:])
	atomic.AddInt32(&t.arrived, 1)
	syscall.Read(pipe[0], make([]byte, 1)) // line of sleepHere
}

//go:noinline
func (t *table) spinHere() {
	atomic.AddInt32(&t.arrived, 1)
	for {
	}
}

//go:noinline
func middle(end func()) {
	end() // line of middle
}

func main() {
	t := &table{}

	runtime.GOMAXPROCS(4)
	go middle(t.sleepHere)
	go middle(t.spinHere)
	for atomic.LoadInt32(&t.arrived) < 2 {
		runtime.Gosched()
	}
	fmt.Println("ready")
	select {}
}
