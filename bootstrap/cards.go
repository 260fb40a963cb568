package bootstrap

import (
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

// readCards reads the answer to a rank's card: the cards of all, or why not.
func readCards(size int, r io.Reader) ([][]byte, error) {
	var cards [][]byte
	for {
		m, err := control.Read(r)
		if err != nil {
			return nil, err
		}
		switch m.Kind {
		case control.Card:
			if m.Rank != len(cards) || m.Rank >= size {
				return nil, fmt.Errorf("the card of rank %d came out of turn", m.Rank)
			}
			cards = append(cards, m.Body)
		case control.Fenced:
			if len(cards) != size {
				return nil, fmt.Errorf("%d cards came for %d ranks", len(cards), size)
			}
			return cards, nil
		case control.Failed, control.Ended:
			return nil, refusal(control.Reason(string(m.Body)))
		case control.Abort:
			return nil, errEnded
		}
	}
}

// A refusal is the word of the launcher or the root that the job cannot start.
type refusal string

func (r refusal) Error() string { return string(r) }
