// Probes a storage service over gRPC, several times a second.
//
// Symptom: memory
// Kind: resource not closed
// Source: https://github.com/gardener/etcd-backup-restore/pull/357
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	pb "google.golang.org/grpc/health/grpc_health_v1"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

func probe(addr string) error {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials())) // CAUSE
	if err != nil {
		return err
	}
	if harness.Fixed {
		defer conn.Close()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, err = pb.NewHealthClient(conn).Check(ctx, &pb.HealthCheckRequest{})
	return err
}

func watch(addr string) {
	for range time.Tick(60 * time.Millisecond) {
		if err := probe(addr); err != nil && !harness.Ending() {
			log.Print(err)
		}
	}
}

func storage() {
	l := web.Listen()
	s := grpc.NewServer()
	pb.RegisterHealthServer(s, health.NewServer())
	fmt.Println(l.Addr())
	harness.Check(s.Serve(l))
}

func main() {
	harness.Start(harness.Role{Name: "storage", Run: storage})
	go watch(harness.Spawn("storage", ""))
	harness.Run()
}
