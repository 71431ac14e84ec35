// Parks goroutines in every usual way, and writes what runtime.Stack says of them to the file
// "stacks". With the argument "calm", none waits for a lock or for room in a channel.
package main

import (
	"bytes"
	"fmt"
	"io/ioutil"
	"os"
	"regexp"
	"runtime"
	"sync"
	"time"
)

type account struct {
	balance int
	mutex   sync.Mutex
}

var (
	ledger sync.Mutex
	index  sync.RWMutex
)

//go:noinline
func debit(mutex *sync.Mutex) {
	mutex.Lock()
}

func inlined(mutex *sync.Mutex) {
	debit(mutex)
}

//go:noinline
func serve(mutex *sync.Mutex) {
	inlined(mutex)
}

//go:noinline
func descend(depth int, end func()) {
	if depth == 0 {
		end()
	} else {
		descend(depth-1, end)
	}
}

func send(jobs chan int)    { jobs <- 1 }
func receive(jobs chan int) { <-jobs }
func lookUp()               { index.RLock() }
func rebuild()              { index.Lock() }

func choose(one, other chan int) {
	select {
	case <-one:
	case other <- 1:
	}
}

func start(count int, work func()) {
	for i := 0; i < count; i++ {
		go work()
	}
}

// Returns once the caller is the only goroutine that has not parked.
func settle() []byte {
	awake := regexp.MustCompile(`(?m)^goroutine \d+ \[(runn|syscall|preempted|GC )`)
	text := make([]byte, 1<<20)

	for {
		time.Sleep(time.Millisecond)
		stacks := text[:runtime.Stack(text, true)]
		others := stacks[bytes.Index(stacks, []byte("\n\n"))+2:]
		if !awake.Match(others) {
			return others
		}
	}
}

func startIdle() {
	var group sync.WaitGroup
	condition := sync.NewCond(&sync.Mutex{})
	empty := make(chan int)
	reader, writer, _ := os.Pipe()

	group.Add(1)
	start(4, func() { receive(empty) })
	start(1, func() { receive(nil) })
	start(1, func() { choose(make(chan int), make(chan int)) })
	start(1, func() { descend(40, group.Wait) })
	start(1, func() { condition.L.Lock(); condition.Wait() })
	start(1, func() { time.Sleep(time.Hour) })
	start(1, func() { reader.Read(make([]byte, 1)); writer.Close() })
	start(50, func() {})
	fmt.Printf("empty %p\n", empty)
}

func startStalled() {
	one := &account{}
	full := make(chan int)

	ledger.Lock()
	one.mutex.Lock()
	index.RLock()
	for i := 0; i < 200; i++ {
		go serve(&ledger)
	}
	for i := 0; i < 7; i++ {
		go serve(&one.mutex)
	}
	start(5, func() { send(full) })
	start(2, rebuild)
	settle()
	start(4, lookUp)
	fmt.Printf("ledger %p\naccount %p\nindex %p\nfull %p\n", &ledger, &one.mutex, &index, full)
}

func main() {
	startIdle()
	if len(os.Args) < 2 {
		startStalled()
	}
	ioutil.WriteFile("stacks", settle(), 0644)
	fmt.Println("ready")
	select {}
}
