// Package conformance_test runs rollcall's suite from an implementation's own tests.
package conformance_test

import (
	"flag"
	"testing"

	"github.com/rollcall/rollcall/suites"
)

var (
	// In your repository this is the path of your profile.
	controller = flag.String("controller", "reference", "the subject")
	focus      = flag.String("focus", "", "run only the specs whose ID matches")
)

func TestConformance(t *testing.T) {
	suites.Test(t, suites.Options{Controller: *controller, Focus: *focus})
}
