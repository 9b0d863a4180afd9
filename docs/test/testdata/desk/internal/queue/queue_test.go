package queue

import "testing"

func BenchmarkPush(b *testing.B) {
	queue := make(chan int, 1)
	for b.Loop() {
		queue <- 1
		<-queue
	}
}
