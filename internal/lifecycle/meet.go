package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/lifecycle/spread"
)

// cardsAtOnce bounds the cards that are decoded at a time, and so the garbage
// that a large job makes at its start.
const cardsAtOnce = 256

// meetPeers makes every rank of the job reachable.
func (r *Rank) meetPeers(ctx context.Context, job bootstrap.Job) error {
	if job.Piecemeal && job.Size > spread.Fanout {
		return r.meetThroughPeers(ctx, job)
	}
	for first := 0; first < job.Size; first += cardsAtOnce {
		ranks := make([]int, min(cardsAtOnce, job.Size-first))
		for i := range ranks {
			ranks[i] = first + i
		}
		if err := r.fetchCards(ctx, ranks); err != nil {
			return err
		}
	}
	return nil
}

func (r *Rank) fetchCards(ctx context.Context, ranks []int) error {
	cards, err := r.boot.Get(ctx, ranks)
	if err != nil {
		return fmt.Errorf("fetching the other ranks' cards: %w", err)
	}
	if len(cards) != len(ranks) {
		return invalidf("the bootstrap gives %d cards for %d ranks", len(cards), len(ranks))
	}
	return r.engine.AddPeers(cards...)
}

// meetThroughPeers asks the bootstrap only for the neighbours in a tree, so that
// the whole job asks for fewer than two cards a rank.
func (r *Rank) meetThroughPeers(ctx context.Context, job bootstrap.Job) error {
	if err := r.fetchCards(ctx, spread.Neighbours(job.Rank, job.Size)); err != nil {
		return err
	}
	err := spread.Cards(ctx, r.engine.System(), r.engine.Card(), func(cards [][]byte) error {
		for some := range slices.Chunk(cards, cardsAtOnce) {
			if err := r.engine.AddPeers(some...); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("exchanging cards with the other ranks: %w", err)
	}
	return nil
}
