package usage

import (
	"fmt"
	"io"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAUsageErrorIsRecognizedWhenWrappedAndKeepsItsCause(t *testing.T) {
	g := NewWithT(t)
	g.Expect(fmt.Errorf("a: %w", Errorf("b: %w", io.EOF))).To(And(Satisfy(Is), MatchError(io.EOF), MatchError("a: b: EOF")))
	g.Expect(Is(io.EOF)).To(BeFalse())
}
