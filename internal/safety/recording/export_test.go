package recording

// Asked returns how many notes have been asked for.
func (r *Recorder) Asked() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.version
}
