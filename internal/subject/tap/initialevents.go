package tap

import (
	"bytes"
	"encoding/binary"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// initialEvents finds the end of the bookmark with which a streaming list ends.
type initialEvents struct {
	// frame is what has come of the present event.
	frame []byte
	ended bool
}

// take is given a watch's bytes in order, and returns how many of them belong to the list.
func (e *initialEvents) take(data []byte, contentType string) int {
	const lengthPrefix = 4
	protobuf := strings.Contains(contentType, "protobuf")
	for i, b := range data {
		if e.ended {
			return i
		}
		e.frame = append(e.frame, b)
		whole := b == '\n'
		if protobuf {
			whole = len(e.frame) >= lengthPrefix && len(e.frame) == lengthPrefix+int(binary.BigEndian.Uint32(e.frame))
		}
		if whole {
			e.ended, e.frame = bytes.Contains(e.frame, []byte(metav1.InitialEventsAnnotationKey)), e.frame[:0]
		}
	}
	return len(data)
}
