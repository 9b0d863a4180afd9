package main

// static void nothing(void) {}
import "C"

func init() {
	callC = func(n int) {
		for i := 0; i < n; i++ {
			C.nothing()
		}
	}
}
