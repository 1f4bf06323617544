// Package usage marks the errors that are caused by wrong usage or input. A command exits with status 2 for such an error.
package usage

import (
	"errors"
	"fmt"
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for wrong usage or input.
func Errorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Is reports whether err comes from Errorf.
func Is(err error) bool { return errors.As(err, new(usageError)) }

type outputError struct {
	error
	output string
}

func (e outputError) Error() string { return e.error.Error() + "\n" + e.output }
func (e outputError) Unwrap() error { return e.error }

// WithOutput adds to an error what another program has said, such as a compiler. It is shown line by line, as it is.
func WithOutput(err error, output string) error { return outputError{err, output} }

// Output returns the text that WithOutput has added to err, or "".
func Output(err error) string {
	withOutput, _ := errors.AsType[outputError](err)
	return withOutput.output
}
