package history

import "bytes"

// Packed is a run of events in the form of a file, which takes a hundredth of their memory.
type Packed []byte

// Pack compresses events. Like Save, it masks their secrets and keeps only the wall clock's reading of their times.
func Pack(events []Event) Packed {
	var file bytes.Buffer
	if err := (&History{Events: events}).write(&file); err != nil {
		panic(err) // Every event marshals, and a buffer takes every write.
	}
	return bytes.Clone(file.Bytes())
}

// Unpack returns the events that were packed.
func (p Packed) Unpack() []Event {
	h, err := read(bytes.NewReader(p))
	if err != nil {
		panic(err) // Only Pack makes a Packed.
	}
	return h.Events
}
