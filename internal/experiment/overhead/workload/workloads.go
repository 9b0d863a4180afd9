package workload

import (
	"fmt"
	"net"
	"net/rpc"
	"sync"
	"sync/atomic"
)

// A workload makes operations until stop is set, adds them to done, and leaves nothing running.
type workload struct {
	name string
	run  func(stop *atomic.Bool, done *atomic.Int64) error
}

func workloads() (all []workload) {
	for _, kind := range []struct {
		name   string
		rounds int
	}{{"Channel", 0}, {"ChannelWork", workRounds}} {
		for _, buffer := range []int{0, 10, 100} {
			all = append(all, workload{fmt.Sprintf("%s/buffer=%d", kind.name, buffer), func(stop *atomic.Bool, done *atomic.Int64) error {
				channel(buffer, kind.rounds, stop, done)
				return nil
			}})
		}
	}
	return append(all, workload{"RPCEcho", echo})
}

// Names lists the workloads.
func Names() (names []string) {
	for _, w := range workloads() {
		names = append(names, w.name)
	}
	return names
}

const (
	// pairs is the number of producers, of consumers, and of RPC clients.
	pairs = 4
	// workRounds takes a microsecond or two, as parsing a small message does.
	workRounds   = 1000
	messageBytes = 1024
)

// kept takes values that the compiler would otherwise find unused.
var kept atomic.Uint64

func scramble(x uint64, rounds int) uint64 {
	for range rounds {
		x = (x ^ x>>29) * 0x9e3779b97f4a7c15
	}
	return x
}

// channel passes items through one channel, with some work at each end.
func channel(buffer, rounds int, stop *atomic.Bool, done *atomic.Int64) {
	items := make(chan uint64, buffer)
	var producers, consumers sync.WaitGroup
	for range pairs {
		producers.Go(func() {
			for item := uint64(1); !stop.Load(); item++ {
				items <- scramble(item, rounds)
			}
		})
		consumers.Go(func() {
			var count int64
			var sum uint64
			for item := range items {
				count, sum = count+1, sum+scramble(item, rounds)
			}
			done.Add(count)
			kept.Add(sum)
		})
	}
	producers.Wait()
	close(items)
	consumers.Wait()
}

type echoService struct{}

func (echoService) Echo(message []byte, reply *[]byte) error {
	*reply = message
	return nil
}

// echo calls net/rpc over loopback, with a connection for each client.
func echo(stop *atomic.Bool, done *atomic.Int64) error {
	server := rpc.NewServer()
	if err := server.RegisterName("Service", echoService{}); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go server.ServeConn(conn)
		}
	}()
	results := make(chan error, pairs)
	for range pairs {
		go func() { results <- call(listener.Addr().String(), stop, done) }()
	}
	for range pairs {
		if failure := <-results; failure != nil {
			err = failure
		}
	}
	return err
}

func call(address string, stop *atomic.Bool, done *atomic.Int64) error {
	client, err := rpc.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer client.Close()
	message, count := make([]byte, messageBytes), int64(0)
	for reply := []byte(nil); !stop.Load() && err == nil; count++ {
		err = client.Call("Service.Echo", message, &reply)
	}
	done.Add(count)
	return err
}
