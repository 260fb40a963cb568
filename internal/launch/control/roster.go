package control

// A Roster is what the gatherer of a job that replaces ranks knows after the
// fence: the latest card of each rank, and whether its owner has died.
//
// Its methods return encoded messages. If they are queued in the order of the
// calls, every rank hears of a death before it hears of the replacement, and
// learns each card once: in its own answer, or later as Joined.
type Roster struct{ seats []seat }

type seat struct {
	card        []byte
	incarnation uint32 // the card's
	obituary    []byte // the Died of that incarnation, if it is down
}

// NewRoster returns the roster of a job whose fence gave these cards.
func NewRoster(cards [][]byte) *Roster {
	r := &Roster{seats: make([]seat, len(cards))}
	for rank, card := range cards {
		r.seats[rank].card = card
	}
	return r
}

// Next returns the incarnation of a rank's next replacement. One that dies before
// it has joined was known to nobody, so its number is given again.
func (r *Roster) Next(rank int) uint32 { return r.seats[rank].incarnation + 1 }

// Down reports whether a rank has died and no replacement has joined.
func (r *Roster) Down(rank int) bool { return r.seats[rank].obituary != nil }

// FirstDown returns the lowest rank that is down, or -1.
func (r *Roster) FirstDown() int {
	for rank := range r.seats {
		if r.Down(rank) {
			return rank
		}
	}
	return -1
}

// Die marks a rank as down, and returns the notice for the ranks that have the
// cards. That is nil if they have had it.
func (r *Roster) Die(rank int, how string) (notice []byte) {
	if r.Down(rank) {
		return nil
	}
	s := &r.seats[rank]
	s.obituary = Message{Kind: Died, Rank: rank, Incarnation: s.incarnation, Body: []byte(Reason(how))}.Append(nil)
	return s.obituary
}

// Join seats the replacement of a rank that is down. It returns the answer to its
// card, and the notice for the other ranks that have the cards.
func (r *Roster) Join(rank int, card []byte) (answer, notice []byte) {
	r.seats[rank] = seat{card: card, incarnation: r.Next(rank)}
	for rank, s := range r.seats {
		answer = Message{Kind: Card, Rank: rank, Incarnation: s.incarnation, Body: s.card}.Append(answer)
	}
	answer = Message{Kind: Fenced}.Append(answer)
	for _, s := range r.seats {
		answer = append(answer, s.obituary...)
	}
	return answer, Message{Kind: Joined, Rank: rank, Incarnation: r.seats[rank].incarnation, Body: card}.Append(nil)
}
