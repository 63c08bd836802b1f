// Works until it is killed: in a leaf with no frame, through an inlined call, in a goroutine.
package main

import "syscall"

var sink uint64

func mix(x uint64) uint64 {
	return x/(sink|3)*6364136223846793005 + 1<<62 // @mix
}

//go:noinline
func leaf(x uint64) uint64 {
	for i := 0; i < 100000; i++ {
		x = mix(x)
	}
	return x
}

//go:noinline
func middle() {
	for {
		sink = leaf(sink)
	}
}

func main() {
	go func() { middle() }()
	syscall.Write(1, []byte("ready\n"))
	select {}
}
