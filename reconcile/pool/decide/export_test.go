package decide

// RememberedPods is how many pods the memory holds.
func (m *Memory) RememberedPods() int { return len(m.pods) }
