package tap

import (
	"bytes"
	"encoding/binary"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// initialEventsScanner finds the end of the bookmark with which a streaming list ends.
type initialEventsScanner struct {
	// frame is what has come of the present event.
	frame []byte
	ended bool
}

// consume is given a watch's bytes in order, and returns how many of them belong to the list.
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
			e.ended, e.frame = bytes.Contains(e.frame, []byte(metav1.InitialEventsAnnotationKey)), e.frame[:0]
		}
	}
	return len(data)
}
