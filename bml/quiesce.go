package bml

// Quiesce tells every module that a checkpoint is being taken.
func (m *Manager) Quiesce() {
	for _, r := range m.rails {
		r.module.Quiesce()
	}
}

// Resume tells every module that the checkpoint is over.
func (m *Manager) Resume() {
	for _, r := range m.rails {
		r.module.Resume()
	}
}
