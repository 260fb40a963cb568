package xpmem

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/fake"
)

func mustFail(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) || btl.ScopeOf(err) != btl.ScopeOperation {
		t.Fatalf("got %v, want %q with the scope of one operation", err, want)
	}
}

// deaf attaches some other memory, and sticky never withdraws a segment.
type (
	deaf   struct{ driver.Device }
	sticky struct{ driver.Device }
	blank  struct{ driver.Attachment }
)

func (d deaf) Attach(s driver.Segment, offset, size uint64) (driver.Attachment, error) {
	a, err := d.Device.Attach(s, offset, size)
	return blank{a}, err
}

func (blank) Write([]byte, uint64) error   { return nil }
func (sticky) Remove(driver.Segment) error { return nil }

func failing(operation string) *fake.Device {
	d := fake.New()
	d.Before = func(op string) error {
		if op == operation {
			return errors.New("no " + op)
		}
		return nil
	}
	return d
}

func TestBadDriverStepsAsideWithAReason(t *testing.T) {
	testenv.NeedCMA(t)
	for want, device := range map[string]driver.Device{
		"no make": failing("make"), "no attach": failing("attach"), "no read": failing("read"), "no write": failing("write"),
		"does not show": deaf{fake.New()}, "outlives": sticky{fake.New()},
	} {
		_, err := openOn(device, configOf(t, 0, ""))
		if err == nil || !strings.Contains(err.Error(), "self-test") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a failed self-test with %q", err, want)
		}
		if d, ok := device.(*fake.Device); ok {
			mustHoldNothing(t, d)
		}
	}
}

func mustHoldNothing(t *testing.T, d *fake.Device) {
	t.Helper()
	if segments, attachments := d.Held(); segments+attachments != 0 {
		t.Errorf("%d segments and %d attachments are left", segments, attachments)
	}
}

func TestCacheKeepsOnlyTheLatestExactRanges(t *testing.T) {
	testenv.NeedCMA(t)
	device, attaches := fake.New(), 0
	a, b := pair(t, device, "3") // the table and two regions
	device.Before = func(op string) error {
		if op == "attach" {
			attaches++
		}
		return nil
	}
	page := os.Getpagesize()
	whole := filled(7, 16*page)
	part, other := whole[2*page:5*page], filled(8, 16*page)
	for i, step := range []struct {
		buf      []byte
		attaches int
	}{{whole, 2}, {whole, 0}, {part, 1}, {whole, 0}, {other, 1}, {whole, 0}, {part, 1}} {
		attaches = 0
		key := b.register(step.buf, btl.Readable)
		a.mustGet(key, step.buf)
		b.Deregister(key)
		if _, held := device.Held(); attaches != step.attaches || held > 3 {
			t.Fatalf("step %d made %d attachments, want %d; %d are held", i, attaches, step.attaches, held)
		}
	}
	b.register(whole, btl.Writable)
	a.close()
	b.close()
	mustHoldNothing(t, device)
}

func TestLongTransfersShareTheSmallestCache(t *testing.T) {
	a, b := pair(t, Device(t), "2")
	source, target := filled(1, 2*maxPiece+1), make([]byte, 2*maxPiece+1)
	got := make([]byte, len(source))
	if a.Arm() {
		t.Fatal("an idle module is busy")
	}
	get := a.begin(a.Get, got, b.register(source, btl.Readable))
	put := a.begin(a.Put, filled(2, len(target)), b.register(target, btl.Writable))
	if len(a.woken) == 0 || !a.Arm() {
		t.Error("the stack would sleep on unfinished transfers")
	}
	must(t, errors.Join(a.finish(get), a.finish(put)))
	if !bytes.Equal(got, source) || !bytes.Equal(target, filled(2, len(target))) {
		t.Error("the bytes are wrong")
	}
}

func TestDumpGivesOwnerAndBothAddresses(t *testing.T) {
	a, b := pair(t, Device(t), "")
	if lines := a.Dump(); len(lines) != 0 {
		t.Errorf("before any transfer: %q", lines)
	}
	mem, err := unix.Mmap(-1, 0, 3*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	must(t, err)
	defer unix.Munmap(mem) //nolint:errcheck // it is mapped
	a.mustGet(b.register(mem[1:len(mem)-1], btl.Readable), mem[2:])
	want := fmt.Sprintf("attached a region of rank 1 (pid %d): %d bytes at %p there, %#x here",
		os.Getpid(), len(mem), mem, slices.Collect(a.cache.all())[0].Address())
	if lines := a.Dump(); len(lines) != 2 || lines[0] != want || !strings.Contains(lines[1], "the table of rank 1") {
		t.Errorf("got %q, want %q and the table", lines, want)
	}
	a.RemovePeer(1)
	if len(a.Dump()) != 0 {
		t.Errorf("after RemovePeer: %q", a.Dump())
	}
}

func TestRegionTakenBackBetweenPieces(t *testing.T) {
	a, b := pair(t, Device(t), "")
	region := make([]byte, 2*maxPiece)
	key := b.register(region, btl.Readable|btl.Writable)
	get, put := a.begin(a.Get, make([]byte, len(region)), key), a.begin(a.Put, filled(1, len(region)), key)
	b.Deregister(key)
	mustFail(t, a.finish(get), errStaleKey)
	mustFail(t, a.finish(put), errStaleKey)
	if slices.Contains(region[maxPiece:], 1) {
		t.Error("a piece landed after Deregister")
	}
}

// ambush takes a region back after its key has been checked.
type ambush struct {
	driver.Attachment
	spring func()
}

func (x ambush) Read(buf []byte, offset uint64) error {
	x.spring()
	return x.Attachment.Read(buf, offset)
}

func (x ambush) Write(buf []byte, offset uint64) error {
	x.spring()
	return x.Attachment.Write(buf, offset)
}

func TestRegionTakenBackInsideAPiece(t *testing.T) {
	for access, want := range map[btl.Access]error{btl.Readable: errStaleKey, btl.Readable | btl.Writable: driver.ErrFault} {
		a, b := pair(t, Device(t), "")
		region := make([]byte, 100000)
		key := b.register(region, access)
		a.mustGet(key, region)
		latest := slices.Collect(a.cache.all())[0]
		latest.Attachment = ambush{latest.Attachment, func() { b.Deregister(key) }}
		move := a.Get
		if access&btl.Writable != 0 {
			move = a.Put
		}
		mustFail(t, a.finish(a.begin(move, filled(1, len(region)), key)), want)
		if slices.Contains(region, 1) || len(a.Dump()) != 1 {
			t.Errorf("the region was written, or is still attached: %q", a.Dump())
		}
	}
}

func TestOwnerThatClosesIsNotDead(t *testing.T) {
	a, b := pair(t, Device(t), "")
	region := filled(1, 2*maxPiece)
	get := a.begin(a.Get, make([]byte, len(region)), b.register(region, btl.Readable))
	b.close()
	mustFail(t, a.finish(get), driver.ErrFault)
	must(t, a.failed)
}

func TestRegionsAreLimited(t *testing.T) {
	a, b := pair(t, Device(t), "")
	buf := []byte{9}
	for _, bad := range []struct {
		buf    []byte
		access btl.Access
	}{{nil, btl.Readable}, {buf, 0}, {buf, 4}} {
		_, err := b.Register(bad.buf, bad.access)
		mustFail(t, err, errBadRegion)
	}
	var last btl.Key
	for range maxRegions {
		last = b.register(buf, btl.Readable)
	}
	_, err := b.Register(buf, btl.Readable)
	mustFail(t, err, errTooManyRegions)
	a.mustGet(last, buf)
	b.Deregister(last)
	next := b.register(buf, btl.Readable)
	b.Deregister(last) // a second time, which must not take its successor
	a.mustGet(next, buf)
}

func TestCardMustLeadToThatRankOfThisJob(t *testing.T) {
	device := Device(t)
	a := newEnd(t, device, configOf(t, 0, ""))
	for name, change := range map[string]func(*btl.Config){
		"rank":        func(c *btl.Config) { c.Rank++ },
		"incarnation": func(c *btl.Config) { c.Incarnation++ },
		"job":         func(c *btl.Config) { c.Key[0]++ },
	} {
		cfg := configOf(t, 1, "")
		change(cfg)
		if err := a.meet(newEnd(t, device, cfg).Card()); err == nil || !strings.Contains(err.Error(), "another rank or another job") {
			t.Errorf("another %s: got %v", name, err)
		}
	}
	b := newEnd(t, device, configOf(t, 1, ""))
	for want, change := range map[string]func(*card){
		"another machine":       func(c *card) { c.Boot[0]++ },
		"another pid namespace": func(c *card) { c.Namespace[1]++ },
		"another release":       func(c *card) { c.Version++ },
		"cannot attach":         func(c *card) { c.Table = 0 },
	} {
		c := b.card
		change(&c)
		if err := a.meet(c.encode()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzCard(f *testing.F) {
	own, err := newCard()
	must(f, err)
	f.Add(own.encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		c, err := own.neighbour(encoded)
		if s := (&peer{card: c}).tableSpan(); err == nil && (!bytes.Equal(c.encode(), encoded) || s.start+s.size < c.Table+tableSize) {
			t.Errorf("accepted %+v", c)
		}
	})
}

func FuzzKey(f *testing.F) {
	testenv.NeedCMA(f)
	a, b := pair(f, fake.New(), "")
	const size = 100
	good := b.register(filled(5, 3*size)[size:2*size], btl.Readable)
	f.Add([]byte{}, int64(0), uint8(size))
	f.Add([]byte{0, 8}, int64(-1), uint8(1))
	f.Fuzz(func(t *testing.T, damage []byte, offset int64, length uint8) {
		key := good
		for i := range min(len(damage), len(key)) {
			key[i] ^= damage[i]
		}
		must(t, a.Get(1, make([]byte, length), key, offset, 1))
		if allowed := key == good && offset >= 0 && offset <= size-int64(length); (a.done[1] == nil) != allowed {
			t.Errorf("%d bytes at %d with the key %x: %v", length, offset, key, a.done[1])
		}
	})
}
