// One goroutine sleeps in C, and another spins there, by two ways in turn.
package main

/*
#include <unistd.h>

static volatile long total;

__attribute__((noinline)) static void sleep_in_c(void) { pause(); total++; }
__attribute__((noinline)) static void add_in_c(void) { for (int i = 0; i < 3000; i++) total += 3; }
__attribute__((noinline)) static void take_in_c(void) { for (int i = 0; i < 3000; i++) total -= 2; }
*/
import "C"

import "fmt"

//go:noinline
func sleeper() {
	for {
		C.sleep_in_c()
	}
}

//go:noinline
func add() { C.add_in_c() }

//go:noinline
func take() { C.take_in_c() }

func main() {
	go sleeper()
	fmt.Println("ready")
	for {
		add()
		take()
	}
}
