package demo

import "time"

const products = 5000

// mapHeavy values a stock whose ids are small and dense, so that a slice would do.
func mapHeavy(fixed bool) error {
	byID, dense := map[int]uint64{}, make([]uint64, products)
	for id := range products {
		dense[id] = digest(uint64(id), 1) % 100
		byID[id] = dense[id]
	}
	every(5*time.Millisecond, func() {
		for range 25 {
			if fixed {
				result.Add(sumDense(dense))
			} else {
				result.Add(sumStock(byID))
			}
		}
	})
	return nil
}

func sumStock(stock map[int]uint64) (total uint64) {
	for id, count := range stock { // the fault: walks the whole map for every query
		total += uint64(id) * count
	}
	return total
}

func sumDense(stock []uint64) (total uint64) {
	for id, count := range stock {
		total += uint64(id) * count
	}
	return total
}
