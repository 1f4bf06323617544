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
