package stream

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnAddressThatDropsCostsOnlyItsHeadStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, _ := net.Pipe()
		c := &connector{cfg: &Config{Dial: func(ctx context.Context, address string) (net.Conn, error) {
			switch address {
			case "refuses":
				return nil, errors.New("refused")
			case "drops":
				<-ctx.Done()
				return nil, ctx.Err()
			case "answers too late":
				<-ctx.Done()
				return slow, nil
			}
			conn, _ := net.Pipe()
			return conn, nil
		}}}
		start := time.Now()
		var seen []string
		for outcome := range c.race(t.Context(), []string{"drops", "refuses", "answers too late", "works", "spare"}) {
			seen = append(seen, outcome.address)
			if outcome.err == nil {
				break
			}
		}
		if took := time.Since(start); !slices.Equal(seen, []string{"refuses", "works"}) || took != 2*headStart {
			t.Errorf("got %q after %v", seen, took)
		}
		if slow.SetDeadline(time.Time{}) == nil {
			t.Error("the connection that lost was left open")
		}
	})
}
