package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/railyard-mpi/railyard/metrics"
	"github.com/railyard-mpi/railyard/mpi"
)

func ExampleNewCollector() {
	err := mpi.RunLocal(context.Background(), 1, func(ctx context.Context, world *mpi.Comm) error {
		registry := prometheus.NewRegistry()
		if err := registry.Register(metrics.NewCollector(world.Runtime())); err != nil {
			return err
		}
		handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

		if _, err := mpi.SendrecvReplace(ctx, world, []int{1}, 0, 0, 0, 0); err != nil {
			return err
		}

		// A real program gives the handler to its HTTP server.
		page := httptest.NewRecorder()
		handler.ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
		for line := range strings.Lines(page.Body.String()) {
			if strings.HasPrefix(line, "railyard_messages_sent_total") {
				fmt.Print(line)
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: railyard_messages_sent_total{rank="0"} 1
}
