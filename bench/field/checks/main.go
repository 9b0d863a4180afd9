// Checks a storage service with a new, instrumented gRPC client for each request.
// The twin is the same code, built with -modfile go.fixed.mod.
//
// Symptom: memory
// Kind: collection only grows
// Source: https://github.com/kubernetes/kubernetes/pull/126957
package main

import (
	"fmt"
	"net/http"
	"runtime"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	pb "google.golang.org/grpc/health/grpc_health_v1"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

func options() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithStatsHandler(otelgrpc.NewClientHandler()), // CAUSE
	}
}

type server struct{ storage string }

func (s server) check(w http.ResponseWriter, r *http.Request) {
	conn, err := grpc.NewClient("passthrough:///"+s.storage, options()...)
	if web.Failed(w, err) {
		return
	}
	defer conn.Close()
	if reply, err := pb.NewHealthClient(conn).Check(r.Context(), &pb.HealthCheckRequest{}); !web.Failed(w, err) {
		fmt.Fprintln(w, reply.Status)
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
	harness.Start(
		harness.Role{Name: "storage", Run: storage},
		web.Load(web.Route{Path: "/check", Every: 50 * time.Millisecond}),
	)
	for range 150000 { // stands for the checks of the two hours the process has been up
		options()
	}
	runtime.GC() // so that the heap profile does not show that burst as fresh growth
	harness.Spawn("load", web.Serve(http.HandlerFunc(server{harness.Spawn("storage", "")}.check)))
	harness.Run()
}
