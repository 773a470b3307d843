package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
)

// duration is a flag's time: seconds, as flock takes them, or a Go duration.
type duration time.Duration

// durationFlag defines a time flag, whose default is *d.
func durationFlag(flags *pflag.FlagSet, d *time.Duration, name, shorthand, usage string) {
	flags.VarP((*duration)(d), name, shorthand, usage)
}

func (*duration) Type() string { return "time" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // pflag then shows no default
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	withUnit := text
	if _, err := time.ParseDuration(text); err != nil && text != "" && (text[len(text)-1] == '.' || text[len(text)-1]-'0' <= 9) {
		withUnit += "s"
	}
	parsed, err := time.ParseDuration(withUnit)
	switch {
	case err != nil:
		return errors.New("want seconds, such as 1.5, or a time with a unit, such as 500ms, 90s, 5m or 24h")
	case parsed < 0:
		return errors.New("a time cannot be negative")
	}
	*d = duration(parsed)
	return nil
}
