package stored

import "github.com/railyard-mpi/railyard/pml/internal/credit"

const pageNames = 1024

// Names finds one sender's announced messages by its names for them. A sender's names are small
// numbers, so that takes four bytes for each, where a map would add a fifth to a flood's memory.
// The zero Names is empty.
type Names struct {
	pages []*[pageNames]Ref
	count int
}

// Add records a message, unless its name is larger than any that a sender needs.
func (n *Names) Add(name uint32, r Ref) {
	if name > credit.MaxAnnounced {
		return
	}
	page := int(name / pageNames)
	if lacking := page + 1 - len(n.pages); lacking > 0 {
		n.pages = append(n.pages, make([]*[pageNames]Ref, lacking)...)
	}
	if n.pages[page] == nil {
		n.pages[page] = new([pageNames]Ref)
	}
	if n.Find(name) == 0 {
		n.count++
	}
	n.pages[page][name%pageNames] = r
}

// Find returns the message that was last added under a name, or 0.
func (n *Names) Find(name uint32) Ref {
	if page := int(name / pageNames); page < len(n.pages) && n.pages[page] != nil {
		return n.pages[page][name%pageNames]
	}
	return 0
}

// Remove forgets a message, if it is the one that Find returns.
func (n *Names) Remove(name uint32, r Ref) {
	if n.Find(name) != r {
		return
	}
	n.pages[name/pageNames][name%pageNames] = 0
	n.count--
	if n.count == 0 {
		n.pages = nil
	}
}
