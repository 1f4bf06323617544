// Package ginkgo_test has rollcall's specs in a Ginkgo suite.
package ginkgo_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/onsi/ginkgo/v2"

	"github.com/rollcall/rollcall/suites"
)

// In your repository the controller is the path of your profile. Flags have not been parsed yet when this runs.
var _ = suites.Describe(suites.Options{Controller: cmp.Or(os.Getenv("CONTROLLER"), "reference"), Out: os.Getenv("OUT")})

func TestSuite(t *testing.T) { ginkgo.RunSpecs(t, "my controller") }
