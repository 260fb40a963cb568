// Package plan is what the guest runner tells the guest's first process.
package plan

// File is where the guest finds its Plan, as JSON.
const File = "/plan.json"

// Passed is the line that the guest prints if every step has passed.
const Passed = "guest: every step passed"

// HostTag names the host's /usr as a 9p share, which the guest mounts read-only.
const HostTag = "usr"

// A Plan is everything that one boot does.
type Plan struct {
	// Modules lists the files of kernel modules, in the order of loading.
	Modules []string
	// Write gives text to write to files, such as those of /proc/sys.
	Write map[string]string
	// Share lists the patterns of device files that any user may open.
	Share []string
	// Env is added to the environment of every step.
	Env   []string
	Steps []Step
}

// A Step is a command that must succeed. A failure does not stop later steps.
type Step struct {
	Args []string
	// Root runs it as root, and not as an ordinary user.
	Root bool
	// Want is text that its output must hold.
	Want string
}
