package demo

import "time"

type row struct {
	account, amount, balance uint64
}

const reportRows = 40_000

func sliceGrowth(fixed bool) error {
	var reused []row
	if fixed {
		reused = make([]row, 0, reportRows)
	}
	every(10*time.Millisecond, func() {
		rows := buildReport(reused)
		result.Add(rows[len(rows)-1].balance)
	})
	return nil
}

func buildReport(rows []row) []row {
	var balance uint64
	for account := range uint64(reportRows) {
		amount := digest(account, 4)
		balance += amount
		rows = append(rows, row{account, amount, balance}) // the fault: starts empty every time
	}
	return rows
}
