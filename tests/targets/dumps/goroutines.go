// Prints the stacks of three goroutines that wait on a channel, in the form that it is asked for.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
)

type inbox[T any] struct{ letters chan T }

//go:noinline
func (in *inbox[T]) take() T {
	return <-in.letters
}

//go:noinline
func listen(in *inbox[int]) {
	in.take()
}

func main() {
	in := &inbox[int]{make(chan int)}
	text := make([]byte, 1<<16)
	for i := 0; i < 3; i++ {
		go listen(in)
	}
	for strings.Count(string(text[:runtime.Stack(text, true)]), "chan receive") < 3 {
		runtime.Gosched()
	}
	if os.Args[1] == "panic" {
		panic("gave up")
	}
	pprof.Lookup("goroutine").WriteTo(os.Stdout, int(os.Args[1][0]-'0'))
}
