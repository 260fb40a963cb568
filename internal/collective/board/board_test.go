package board_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/internal/collective/board"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A post of up to short bytes lies in a cell, of which a rank has so many.
const short, cells = 104, 64

func newNode(ranks int) (boards []*board.Board, memory []byte) {
	memory = layout.Bytes(make([]uint64, board.Size(ranks)/8))
	for place := range ranks {
		boards = append(boards, board.New(memory, ranks, place))
	}
	return boards, memory
}

func payload(tag, length int) []byte {
	return bytes.Repeat([]byte{byte(tag), byte(tag >> 8), 0xa5}, length/3+1)[:length]
}

// post returns who holds the post up, or Nobody if it has been made.
func post(b *board.Board, reader, tag, length int) (awaited int) {
	memory, awaited := b.Reserve(length)
	if awaited == board.Nobody {
		copy(memory, payload(tag, length))
		b.Publish(reader, uint32(tag), ^uint32(tag))
	}
	return awaited
}

func wantPost(t *testing.T, b *board.Board, reader, tag, length, wantAwaited int) {
	t.Helper()
	if awaited := post(b, reader, tag, length); awaited != wantAwaited {
		t.Fatalf("post %d waits for place %d, want %d", tag, awaited, wantAwaited)
	}
}

func read(t *testing.T, b *board.Board, writer, tag, length int) {
	t.Helper()
	if !b.Ready(writer) {
		t.Errorf("post %d is not there", tag)
		return
	}
	if p := b.Take(writer); p.Tag != uint32(tag) || p.Signature != ^uint32(tag) || !bytes.Equal(p.Bytes, payload(tag, length)) {
		t.Errorf("got post %d of %d bytes, want post %d of %d as it was written", p.Tag, len(p.Bytes), tag, length)
	}
	b.Release(writer)
}

func TestAPostReachesOnlyItsReaders(t *testing.T) {
	node, _ := newNode(3)
	for tag, length := range []int{0, 1, short, short + 1, schedule.MaxPost} {
		wantPost(t, node[0], 1, tag, length, board.Nobody)
		wantPost(t, node[0], schedule.Everybody, tag+100, length, board.Nobody)
		read(t, node[1], 0, tag, length)
		for _, reader := range node[1:] {
			read(t, reader, 0, tag+100, length)
			if reader.Await(0, 3) {
				t.Fatalf("there is a post after number %d", tag+100)
			}
		}
	}
}

func TestMemoryIsUsedAgainOnlyOnceEveryReaderHasReleasedIt(t *testing.T) {
	for length, room := range map[int]int{short: cells, short + 1: schedule.Lead} {
		node, _ := newNode(3)
		for tag := range room {
			wantPost(t, node[0], schedule.Everybody, tag, length, board.Nobody)
		}
		for tag := range 3 * cells {
			wantPost(t, node[0], schedule.Everybody, tag+room, length, 1)
			read(t, node[1], 0, tag, length)
			node[2].Take(0) // which is not enough
			wantPost(t, node[0], schedule.Everybody, tag+room, length, 2)
			read(t, node[2], 0, tag, length)
			wantPost(t, node[0], schedule.Everybody, tag+room, length, board.Nobody)
		}
	}
}

func TestShortPostsGoOnWhenTheSlotsAreFull(t *testing.T) {
	node, _ := newNode(2)
	for tag := range schedule.Lead {
		wantPost(t, node[0], 1, tag, schedule.MaxPost, board.Nobody)
	}
	wantPost(t, node[0], 1, 50, short+1, 1)
	wantPost(t, node[0], 1, 51, short, board.Nobody)
	for tag := range schedule.Lead {
		read(t, node[1], 0, tag, schedule.MaxPost)
	}
	read(t, node[1], 0, 51, short)
}

func TestAReaderFindsItsPostAfterAnyNumberForOthers(t *testing.T) {
	node, _ := newNode(3)
	for others := range 3*cells + 2 {
		for tag := range others {
			wantPost(t, node[0], 1, tag, 8, board.Nobody)
			read(t, node[1], 0, tag, 8)
		}
		wantPost(t, node[0], 2, others, 200, board.Nobody)
		read(t, node[2], 0, others, 200)
	}
}

func TestABadLengthOrSlotStaysWithinTheBoard(t *testing.T) {
	node, memory := newNode(2)
	wantPost(t, node[1], 0, 0x1234, 200, board.Nobody)
	// They follow the tag and the signature.
	at := bytes.Index(memory, []byte{0x34, 0x12, 0, 0, 0xcb, 0xed, 0xff, 0xff})
	if at < 0 || !node[0].Ready(1) {
		t.Fatal("the post is not there")
	}
	copy(memory[at+8:], bytes.Repeat([]byte{0xff}, 8))
	if got := len(node[0].Take(1).Bytes); got != schedule.MaxPost {
		t.Errorf("the post has %d bytes, want %d", got, schedule.MaxPost)
	}
}

func TestTheRanksPartsDoNotOverlap(t *testing.T) {
	for _, ranks := range []int{2, 16, 17} {
		node, _ := newNode(ranks)
		lengthOf := func(i int) int {
			if i < schedule.Lead {
				return schedule.MaxPost
			}
			return short
		}
		for i := range cells {
			for place, b := range node {
				wantPost(t, b, (place+1)%ranks, place*cells+i, lengthOf(i), board.Nobody)
			}
		}
		for i := range cells {
			for place := range node {
				read(t, node[(place+1)%ranks], place, place*cells+i, lengthOf(i))
			}
		}
	}
}

func wantAlerts(t *testing.T, b *board.Board, wantWoken, wantDeserted []int) {
	t.Helper()
	var woken, deserted []int
	if b.Flush() {
		b.Alerts(func(place int) { woken = append(woken, place) }, func(place int) { deserted = append(deserted, place) })
	}
	if !slices.Equal(woken, wantWoken) || !slices.Equal(deserted, wantDeserted) || b.Changed() {
		t.Errorf("woke %v and missed %v, want %v and %v; a flush is still due: %t", woken, deserted, wantWoken, wantDeserted, b.Changed())
	}
}

func TestASleeperIsWokenOnceByTheRankThatItWaitsFor(t *testing.T) {
	node, _ := newNode(4)
	node[1].Sleep(0)
	node[2].Sleep(3)
	node[3].Sleep(2)
	node[3].Sleep(board.Anybody)
	wantPost(t, node[0], schedule.Everybody, 1, 0, board.Nobody)
	if !node[0].Changed() {
		t.Error("no flush is due after a post")
	}
	wantAlerts(t, node[0], []int{1, 3}, nil)
	wantAlerts(t, node[0], nil, nil)

	node[0].Sleep(1)
	read(t, node[1], 0, 1, 0)
	wantAlerts(t, node[1], []int{0}, nil)
	for _, b := range node {
		b.Wake()
	}
	if node[3].Flush() {
		t.Error("there are alerts though every rank is awake")
	}
}

func TestARankThatHasLeftHoldsNobodyUp(t *testing.T) {
	node, _ := newNode(3)
	wantPost(t, node[0], 2, 0, 0, board.Nobody)
	read(t, node[2], 0, 0, 0)
	for tag := range cells {
		wantPost(t, node[0], 1, tag, 0, board.Nobody)
	}
	wantPost(t, node[0], 1, cells, 0, 1)
	node[0].Sleep(1)
	node[1].Leave()
	node[2].Leave()
	wantAlerts(t, node[1], []int{0}, nil)
	wantPost(t, node[0], 1, cells, 0, board.Nobody)
	wantAlerts(t, node[0], nil, []int{1})
	wantAlerts(t, node[0], nil, nil)

	node[2].Finish()
	if node[0].Finished(1) || !node[0].Finished(2) {
		t.Error("only place 2 should have finished")
	}
}

func TestPostsKeepTheirOrderBetweenGoroutines(t *testing.T) {
	const ranks, posts = 3, 3000
	node, _ := newNode(ranks)
	var all sync.WaitGroup
	for place, b := range node {
		all.Go(func() {
			random := rand.New(rand.NewPCG(1, 2))
			for tag := range posts {
				writer, length := tag/200%ranks, random.IntN(2*short)
				reader := []int{schedule.Everybody, (writer + 1) % ranks, (writer + 2) % ranks}[random.IntN(3)]
				if place == writer {
					for post(b, reader, tag, length) != board.Nobody {
						runtime.Gosched()
					}
				} else if reader == place || reader == schedule.Everybody {
					for !b.Await(writer, 8) {
						runtime.Gosched()
					}
					read(t, b, writer, tag, length)
				}
			}
		})
	}
	all.Wait()
}
