package algorithm

import "github.com/railyard-mpi/railyard/internal/collective/schedule"

// This file has the ways in which a node passes blocks about by posts.

// postLength returns the length of the posts that a stream is cut into. Ranks that share cores
// do not run at once, and want as much as they can get in each turn.
func (t team) postLength(stream int) int {
	if t.crowded {
		return schedule.MaxPost
	}
	const cacheLine = 64
	return min(max((stream/2+cacheLine-1)&^(cacheLine-1), minPost), schedule.MaxPost)
}

// staggered calls write and then read for each of n rounds, but lets the writing run ahead.
func (t team) staggered(n int, write, read func(round int)) {
	lead := 1
	if t.crowded {
		lead = schedule.Lead / 2
	}
	for round := range n + lead {
		if round < n {
			write(round)
		}
		if round >= lead {
			read(round - lead)
		}
	}
}

// postStream copies the root's buf to the others' through the board.
func (p *planner) postStream(t team, buf span, root int) {
	piece := t.postLength(buf.Length)
	for i := range pieces(buf.Length, piece) {
		if part := buf.Part(i*piece, piece); t.me == root {
			p.Post(part, schedule.Everybody)
		} else {
			p.copyPost(part, root)
		}
	}
}

func (p *planner) copyPost(dst span, from int) {
	p.Copy(dst, p.Take(from, dst.Length))
	p.Release(from)
}

// postAll fills the blocks of the first owners but this member's own, for which it gives own. They
// go to one reader, or to Everybody.
func (p *planner) postAll(t team, own span, all blocks, owners, reader int) {
	_, longest := all.measure(owners)
	piece := t.postLength(longest)
	has := func(member, round int) bool { return member < owners && round < pieces(all(member).Length, piece) }
	t.staggered(pieces(longest, piece), func(round int) {
		if t.me != reader && has(t.me, round) {
			p.Post(own.Part(round*piece, piece), reader)
		}
	}, func(round int) {
		for k := 1; k < t.size && (t.me == reader || reader == schedule.Everybody); k++ {
			if member := t.ahead(k); has(member, round) {
				p.copyPost(all(member).Part(round*piece, piece), member)
			}
		}
	})
}

// deal gives each of the first owners its block of every member, piece by piece. For each piece
// of this member's block it calls use, with where the piece starts and with all the members' own.
func (p *planner) deal(t team, all blocks, owners, unit int, use func(at int, pieces []span)) {
	_, longest := all.measure(owners)
	piece := whole(min(t.postLength(longest), schedule.MaxPost/owners), unit)
	// A post leaves out the block of its writer, so that short ones fit in a cache line.
	stride := func(round int) int { return min(piece, longest-round*piece) }
	place := func(owner, writer int) int {
		if owner > writer {
			return owner - 1
		}
		return owner
	}
	received := make([]span, t.size)
	t.staggered(pieces(longest, piece), func(round int) {
		post := p.Reserve(place(owners, t.me) * stride(round))
		for owner := range owners {
			if part := all(owner).Part(round*piece, piece); owner != t.me {
				p.Copy(post.Part(place(owner, t.me)*stride(round), part.Length), part)
			}
		}
		p.Publish(schedule.Everybody)
	}, func(round int) {
		own := all(t.me).Part(round*piece, piece)
		received[t.me] = own
		for k := 1; k < t.size; k++ {
			writer := t.ahead(k)
			received[writer] = p.Take(writer, place(owners, writer)*stride(round)).Part(place(t.me, writer)*stride(round), own.Length)
		}
		if t.me < owners {
			use(round*piece, received)
		}
		p.releaseAll(t)
	})
}

// foldPosts reduces every member's operand into the result of one reader, or of Everybody.
func (p *planner) foldPosts(t team, operand, result span, reader int, split grouping) {
	piece := whole(t.postLength(operand.Length), p.Unit)
	operands := make([]span, t.size)
	t.staggered(pieces(operand.Length, piece), func(round int) {
		if t.me != reader {
			p.Post(operand.Part(round*piece, piece), reader)
		}
	}, func(round int) {
		if t.me != reader && reader != schedule.Everybody {
			return
		}
		own := operand.Part(round*piece, piece)
		operands[t.me] = own
		for k := 1; k < t.size; k++ {
			operands[t.ahead(k)] = p.Take(t.ahead(k), own.Length)
		}
		p.fold(result.Part(round*piece, piece), operands, split)
		p.releaseAll(t)
	})
}

func (p *planner) releaseAll(t team) {
	for k := 1; k < t.size; k++ {
		p.Release(t.ahead(k))
	}
}

// forElements returns the team as it reduces elements of a given length: by messages, if a post
// cannot hold one for each member.
func (t team) forElements(unit int) team {
	t.posts = t.posts && unit*t.size <= schedule.MaxPost
	return t
}
