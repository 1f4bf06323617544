package tap

import (
	"bytes"
	"encoding/binary"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// initialEventsScanner finds the end of a streaming list in a watch, which is the end of its initial-events-end bookmark.
type initialEventsScanner struct {
	// frame is the bytes of the current event so far.
	frame []byte
	ended bool
}

// consume takes the next bytes of the watch, and returns how many of them belong to the list.
func (e *initialEventsScanner) consume(data []byte, contentType string) int {
	const lengthPrefix = 4
	protobuf := strings.Contains(contentType, "protobuf")
	for i, b := range data {
		if e.ended {
			return i
		}
		e.frame = append(e.frame, b)
		complete := b == '\n'
		if protobuf {
			complete = len(e.frame) >= lengthPrefix && len(e.frame) == lengthPrefix+int(binary.BigEndian.Uint32(e.frame))
		}
		if complete {
			e.ended = bytes.Contains(e.frame, []byte(metav1.InitialEventsAnnotationKey))
			e.frame = e.frame[:0]
		}
	}
	return len(data)
}
