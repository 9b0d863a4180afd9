// Routes the commands of many tenants to a key-value store, through a connection pool for each.
//
// Symptom: cpu
// Kind: too frequent timer
// Source: https://github.com/redis/go-redis/issues/3608
// Lead: frequent-wakeups
package main

import (
	"fmt"
	"hash/crc32"

	"example.com/field/harness"
	"example.com/field/kvproxy/pool"
)

const tenants = 1500

func main() {
	harness.Start()
	pools := make([]*pool.Pool, tenants)
	for i := range pools {
		pools[i] = pool.New()
	}
	go harness.Pace(2000, func(n int) {
		key := fmt.Appendf(nil, "cart:%d", n)
		p := pools[crc32.ChecksumIEEE(key)%tenants]
		conn := p.Get()
		harness.Sink.Add(int64(conn.Encode("GET", key)))
		p.Put(conn)
	})
	harness.Run()
}
