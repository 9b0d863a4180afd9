package demo

import (
	"runtime"
	"time"
)

const batchImages = 400

func tooManyWorkers(fixed bool) error {
	workers := batchImages
	if fixed {
		workers = runtime.GOMAXPROCS(0)
	}
	images := make(chan uint64, batchImages)
	for range workers {
		go resize(images) // the fault: far more workers than Ps
	}
	every(400*time.Millisecond, func() {
		for image := range uint64(batchImages) {
			images <- image
		}
	})
	return nil
}

func resize(images <-chan uint64) { // the fault: far more workers than Ps
	for image := range images {
		result.Add(digest(image, 250_000))
	}
}
