package netlab_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/testing/netlab"
	"github.com/railyard-mpi/railyard/mpi"
	_ "github.com/railyard-mpi/railyard/transports/ofi"
)

// burstVariable makes the test binary a rank that times a burst, which it holds as JSON.
const burstVariable = "NETLAB_BURST"

// A burst is so many messages from rank 0, by Isend, which rank 1 receives one at a time. It is
// timed until rank 1's word that it has them all.
type burst struct{ Messages, Size int }

func (b burst) String() string { return fmt.Sprintf("%dx%dB", b.Messages, b.Size) }

func (b burst) megabits(took time.Duration) float64 {
	return float64(b.Messages*b.Size) * 8 / 1e6 / took.Seconds()
}

// BenchmarkFarLink compares Railyard on one connection with plain TCP, over a link that adds 20 ms each way.
func BenchmarkFarLink(b *testing.B) {
	link := netlab.Link{Delay: 20 * time.Millisecond, FlowMegabits: 1000}
	for _, load := range []burst{{1, 2 << 20}, {1, 16 << 20}, {1, 128 << 20}, {2000, 24 << 10}, {50_000, 1000}, {200_000, 64}} {
		b.Run(load.String(), func(b *testing.B) {
			lab := netlab.NewOver(b, link)
			rates := medianRates(b, load, startBursts(b, lab, load, "RAILYARD_TCP_CONNECTIONS=1"), plainBursts(b, lab, load, 128<<10), plainBursts(b, lab, load, 1))
			b.ReportMetric(rates[1], "tcp-Mbit/s")
			b.ReportMetric(rates[2], "tcp-unbuffered-Mbit/s")
		})
	}
}

// BenchmarkCappedFlows sends a long message over a link that limits each connection.
func BenchmarkCappedFlows(b *testing.B) {
	for _, megabits := range []int{100, 400} {
		for _, load := range []burst{{1, 8 << 20}, {1, 64 << 20}} {
			b.Run(fmt.Sprintf("%dMbit/%v", megabits, load), func(b *testing.B) {
				lab := netlab.NewOver(b, netlab.Link{FlowMegabits: megabits})
				b.ReportMetric(medianRates(b, load, startBursts(b, lab, load))[0]/float64(megabits), "times-the-cap")
			})
		}
	}
}

// BenchmarkTwoNICs sends a long message by libfabric's tcp provider over two links, and over the
// first alone. The provider must be of 1.18 or later to read straight into the buffer.
func BenchmarkTwoNICs(b *testing.B) {
	load := burst{1, 32 << 20}
	for _, megabits := range [][2]int{{1000, 1000}, {1000, 250}} {
		b.Run(fmt.Sprintf("%d+%dMbit", megabits[0], megabits[1]), func(b *testing.B) {
			over := func(rails ...string) func() time.Duration {
				lab := netlab.New(b)
				for _, host := range lab {
					host.Limit(netlab.Rails[0], megabits[0])
					host.Limit(netlab.Rails[1], megabits[1])
					host.AwaitRunning(netlab.Rails[:]...)
				}
				return startBursts(b, lab, load, "RAILYARD_TRANSPORTS=ofi", "RAILYARD_OFI_PROVIDER=tcp",
					"RAILYARD_OFI_DOMAINS="+strings.Join(rails, ","), "RAILYARD_OFI_LIBRARY="+os.Getenv("RAILYARD_OFI_LIBRARY"))
			}
			rates := medianRates(b, load, over(netlab.Rails[:]...), over(netlab.Rails[0]))
			b.ReportMetric(rates[0]/rates[1], "times-one-link")
		})
	}
}

// medianRates runs each way of sending a burst in turn, after three rounds that open the windows. It
// reports the first's rate.
func medianRates(b *testing.B, load burst, ways ...func() time.Duration) (medians []float64) {
	const warmRounds = 3
	rates := make([][]float64, len(ways))
	for round := -warmRounds; round < 0 || b.Loop(); round++ {
		for i, way := range ways {
			rates[i] = append(rates[i], load.megabits(way()))
		}
	}
	b.ReportMetric(rates[0][0], "first-Mbit/s")
	for _, r := range rates {
		r = r[warmRounds:]
		slices.Sort(r)
		medians = append(medians, r[len(r)/2])
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0], "Mbit/s")
	return medians
}

// startBursts starts a job, and returns a function that has it send a burst.
func startBursts(t testing.TB, lab netlab.Lab, load burst, env ...string) func() time.Duration {
	role, err := json.Marshal(load)
	must(t, err)
	secret, j := rand.Text(), &job{TB: t}
	for rank, host := range lab {
		j.ranks[rank] = startRank(t, host, rank, slices.Concat(environment(rank, strconv.Itoa(rank), secret), env, []string{burstVariable + "=" + string(role)}))
	}
	return func() (took time.Duration) {
		j.tell(1, order{})
		j.tell(0, order{})
		must(t, j.ranks[0].output.SetReadDeadline(time.Now().Add(patience)))
		must(t, j.ranks[0].reports.Decode(&took))
		return took
	}
}

// serveBursts sends or receives one for each order. Rank 0 answers with its time.
func serveBursts(text string) error {
	var load burst
	if err := json.Unmarshal([]byte(text), &load); err != nil {
		return err
	}
	ctx := context.Background()
	rt, err := mpi.Init(ctx)
	if err != nil {
		return err
	}
	world, buf, requests := rt.World(), make([]byte, load.Size), make([]mpi.Request, load.Messages)
	for orders := json.NewDecoder(os.Stdin); err == nil && orders.Decode(new(order)) == nil; {
		if world.Rank() == 1 {
			for i := 0; i < load.Messages && err == nil; i++ {
				_, err = mpi.Recv(ctx, world, buf, 0, 0)
			}
			err = errors.Join(err, mpi.Send(ctx, world, buf[:0], 0, 0))
			continue
		}
		start := time.Now()
		for i := range requests {
			requests[i] = mpi.Isend(world, buf, 1, 0)
		}
		_, err = mpi.Recv(ctx, world, []byte{}, 1, 0)
		err = errors.Join(err, json.NewEncoder(os.Stdout).Encode(time.Since(start)), mpi.WaitAll(ctx, requests...))
	}
	return err
}

// plainBursts is startBursts for a bare TCP connection, whose writes are gathered in a buffer of some size.
func plainBursts(t testing.TB, lab netlab.Lab, load burst, gather int) func() time.Duration {
	var (
		listener net.Listener
		sender   net.Conn
		err      error
	)
	lab[1].Do(func() { listener, err = net.Listen("tcp", netlab.Address(1, 0)+":0") })
	must(t, err)
	defer listener.Close()
	lab[0].Do(func() { sender, err = net.Dial("tcp", listener.Addr().String()) })
	must(t, err)
	receiver, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { sender.Close() })
	go func() {
		defer receiver.Close()
		in, buf := bufio.NewReaderSize(receiver, 128<<10), make([]byte, load.Size)
		for i := 1; ; i++ {
			if _, err := io.ReadFull(in, buf); err != nil {
				return
			}
			if i%load.Messages == 0 {
				_, _ = receiver.Write(buf[:1]) // The sender sees any failure.
			}
		}
	}()
	out, buf := bufio.NewWriterSize(sender, gather), make([]byte, load.Size)
	return func() time.Duration {
		start := time.Now()
		must(t, sender.SetDeadline(start.Add(patience)))
		for range load.Messages {
			_, _ = out.Write(buf) // Flush returns any error.
		}
		must(t, out.Flush())
		_, err := sender.Read(buf[:1])
		must(t, err)
		return time.Since(start)
	}
}
