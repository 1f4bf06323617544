package controlplane

// Tuning is how much memory and generality a control plane gives up for speed. It never touches the subject.
type Tuning int

// The tunings.
const (
	// Brisk keeps the control plane from being the bottleneck of specs on a small machine.
	Brisk Tuning = iota
	// Fast is for benchmarks.
	Fast
	// Stock has the programs' own defaults.
	Stock
)

func (t Tuning) environment() []string {
	if t == Stock {
		return nil
	}
	return []string{"GOGC=400"}
}

func (t Tuning) apiServerArgs() []string {
	if t != Fast {
		return nil
	}
	return []string{"--max-requests-inflight=0", "--max-mutating-requests-inflight=0"}
}
