package contract

import (
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// calmFrames is enough to show a link that changes one frame in several hundred.
const calmFrames = 5000

// blameDamage decides, once the rig has closed, who changed the frames that
// arrived changed. A link that changes frames does so to short ones on a calm
// path too. If it changes none of those, it was the module.
func (r *rig) blameDamage() {
	damage := read(r, &r.damage)
	if damage == "" || r.t.Failed() || r.garbles {
		return
	}
	r.apart(func(job *rig) {
		job.garbles = true
		a, b := job.openPair()
		for sent := 0; sent < calmFrames && read(job, &job.damaged) == 0; sent += 4 {
			job.deliver(job.frames(a, b, 4, 32)...)
		}
		if read(job, &job.damaged) == 0 {
			r.breach(rule.Unchanged, "%s\nthe link changed none of %d short frames on a calm path", damage, calmFrames)
		}
	})
}
