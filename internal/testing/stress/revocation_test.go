package stress

import "sync"

// A revocation is a crowd whose communicator is revoked in mid-flight. Messages may then
// be dropped, but every call must end, and nothing may arrive twice or against its sender's word.
type revocation struct{ ledger }

func (r *revocation) play(s *stage) {
	s.revocable = true
	stop := startReceivers(s, 0)
	var sending sync.WaitGroup
	for range 3 {
		a := s.newActor()
		sending.Go(func() {
			for patience := 5 + a.random.IntN(100); a.going(); patience-- {
				if patience == 0 {
					a.comm.Revoke()
				}
				a.sendToAnyone()
			}
		})
	}
	sending.Wait()
	stop()
	_, err := s.comm.Agree(s.ctx, 0)
	s.must(err)
	s.must(s.comm.Free())
	r.collect(s)
}

func (r *revocation) audit() error {
	_, err := r.undelivered()
	return err
}
