package main

import "C"

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

// The runtime turns this fault into a panic.
func survivesNil() (survived int) {
	defer func() {
		if recover() != nil {
			survived = 1
		}
	}()
	var nothing *int
	return *nothing
}

//export work
func work() C.int {
	results := make(chan int)
	for routine := 0; routine < 8; routine++ {
		go func() {
			seen := map[string]bool{}
			for i := 0; i < 20000; i++ {
				seen[strconv.Itoa(i*i%4099)] = true
			}
			results <- len(seen) + survivesNil()
			time.Sleep(time.Hour)
		}()
	}
	os.Pipe()
	runtime.GC()
	sum := 0
	for routine := 0; routine < 8; routine++ {
		sum += <-results
	}
	return C.int(sum)
}

func main() {}
