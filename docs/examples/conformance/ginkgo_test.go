package conformance_test

import (
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/suites"
)

// A Ginkgo suite of your own can live in the same package. rollcall's specs run in other processes.
func TestOwnSuite(t *testing.T) {
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "own suite")
}

var _ = ginkgo.It("finds the specs that a release must pass", func() {
	gomega.Expect(suites.List("^rollout/", "")).To(gomega.ContainElement(gomega.HaveField("ID", "rollout/on-delete")))
})
