// faults survive|crash|stop: starts CUDA, recovers from a fault of Go's, and may then die.
package main

// extern int cuInit(unsigned flags);
// static void crash(void) { *(volatile int *)16 = 1; }
import "C"

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

var nowhere *int

func survive() {
	defer func() {
		if recover() != nil {
			fmt.Println("recovered")
		}
	}()
	*nowhere = 1
}

func main() {
	C.cuInit(0)
	survive()
	switch os.Args[1] {
	case "crash":
		C.crash()
	case "stop":
		syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Hour)
	}
}
