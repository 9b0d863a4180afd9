package demo

import (
	"io"
	"net/http"
	"time"
)

func connectionChurn(fixed bool) error {
	address, err := serveHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result.Add(digest(uint64(len(r.URL.Path)), 10_000))
		_, _ = io.WriteString(w, "in stock")
	}))
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: !fixed}}
	every(10*time.Millisecond, func() {
		for range 12 {
			checkStock(client, address)
		}
	})
	return nil
}

func checkStock(client *http.Client, address string) {
	resp, err := client.Get("http://" + address + "/stock") // the fault: its client keeps no connection
	if err != nil {
		return
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
}
