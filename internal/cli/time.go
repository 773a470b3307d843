package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/ntpsource"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol/timesync"
)

func init() { register(newTimeCommand) }

func newTimeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "time [--ntp HOST[:PORT]]...",
		Short:   "Measure this machine's clock against NTP servers or the cluster",
		GroupID: groupCommands,
		Long: `Ask each source the time, and show how far it is from this machine's clock: an
offset is positive if this machine is behind. A source that is at odds with the
majority is named a liar. No clock is changed.

The sources are the NTP servers given, or else the cluster's servers. It exits 1
if no majority of them agrees, or if this machine is further out than --max-offset.`,
		Example: `  takt time
  takt time --ntp ntp1.example --ntp ntp2.example --ntp ntp3.example
  takt time --max-offset 100ms --json`,
		Args: cobra.NoArgs,
	}
	var maxOffset time.Duration
	addresses := cmd.Flags().StringSlice("ntp", nil, "an NTP server, as `HOST[:PORT]`; give three or more to outvote a liar")
	durationFlag(cmd.Flags(), &maxOffset, "max-offset", "", "exit 1 unless this machine is certainly within this of the agreed time")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var survey timekeeper.Survey
		var err error
		if cmd.Flags().Changed("ntp") {
			survey, err = surveyNTP(cmd.Context(), *addresses)
		} else {
			survey, err = surveyServers(cmd)
		}
		switch {
		case err != nil:
		case *asJSON:
			err = printJSON(cmd, timeResultOf(survey))
		default:
			err = printSurvey(cmd, survey)
		}
		switch {
		case err != nil:
			return err
		case !survey.Agreed:
			return fmt.Errorf("no majority of the %s agrees on the time; check them, or add more", counted(len(survey.Sources), "source"))
		case cmd.Flags().Changed("max-offset"):
			return checkOffset(survey, maxOffset)
		}
		return nil
	}
	return cmd
}

func surveyNTP(ctx context.Context, addresses []string) (timekeeper.Survey, error) {
	sources, err := ntpsource.Parse(addresses)
	if err == nil && len(sources) == 0 {
		err = errors.New("no server was given")
	}
	if err != nil {
		return timekeeper.Survey{}, usagef("--ntp: %w", err)
	}
	return timekeeper.Once(ctx, ntpsource.Polite, sources)
}

// surveyServers asks each server's own clock directly.
func surveyServers(cmd *cobra.Command) (timekeeper.Survey, error) {
	status, err := takt.StatusOf(cmd.Context(), serverAddresses(cmd), clientOptions(cmd)...)
	if errors.Is(err, takt.ErrUnavailable) {
		return timekeeper.Survey{}, fmt.Errorf("%w; or give --ntp", adviseOnServers(err))
	} else if err != nil {
		return timekeeper.Survey{}, err
	}
	var config session.Config
	for _, option := range clientOptions(cmd) {
		option(&config)
	}
	var sources []timekeeper.Source
	for _, server := range status.Servers {
		address := server.Address
		if len(status.Servers) == 1 && !strings.Contains(serverAddresses(cmd), ",") {
			address = strings.TrimSpace(serverAddresses(cmd)) // it may advertise one that only it can reach
		}
		conn, err := session.Dial(address, config.TLS)
		if err != nil {
			return timekeeper.Survey{}, err
		}
		defer conn.Close()
		sources = append(sources, timekeeper.Source{Name: cmp.Or(address, server.Name), Ask: func(ctx context.Context) (timekeeper.Answer, error) {
			return session.AskOwnClock(ctx, conn)
		}})
	}
	return timekeeper.Once(cmd.Context(), session.ServerPace, sources)
}

func checkOffset(s timekeeper.Survey, limit time.Duration) error {
	switch {
	case s.Offset.Abs()-s.Bound > limit:
		return fmt.Errorf("this machine is %s, which is more than --max-offset %v; check its NTP daemon", s.Standing(), limit)
	case s.Offset.Abs()+s.Bound > limit:
		return fmt.Errorf("this machine is %s, which may be more than --max-offset %v; use nearer sources, or a wider limit", s.Standing(), limit)
	}
	return nil
}

func printSurvey(cmd *cobra.Command, s timekeeper.Survey) error {
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "SOURCE\tOFFSET\tROUND TRIP\tBOUND\tVERDICT")
	var liars []string
	for _, f := range s.Sources {
		if f.Err != nil {
			fmt.Fprintf(w, "%s\t-\t-\t-\t%s: %s\n", printable(f.Name), f.Verdict, printable(f.Err.Error()))
			continue
		}
		fmt.Fprintf(w, "%s\t%s\t%v\t%v\t%s\n", printable(f.Name), signed(f.Offset), f.RoundTrip.Round(time.Microsecond), f.Bound.Round(time.Microsecond), f.Verdict)
		if f.Verdict == timesync.Liar {
			liars = append(liars, printable(f.Name))
		}
	}
	if s.Agreed {
		fmt.Fprintf(w, "\nThis machine is %s.\n", s.Standing())
	}
	if liars != nil {
		fmt.Fprintf(w, "At odds with the majority: %s.\n", strings.Join(liars, ", "))
	}
	return w.Flush()
}

func signed(d time.Duration) string {
	if d = d.Round(time.Microsecond); d > 0 {
		return "+" + d.String()
	}
	return d.String()
}

// clockOf is a server's entry in the CLOCK column of takt status.
func clockOf(server takt.ServerStatus) string {
	if server.ClockBound == 0 {
		return "-"
	}
	return fmt.Sprintf("%s ± %v", signed(server.ClockOffset), server.ClockBound.Round(time.Microsecond))
}

func printSkew(w io.Writer, status takt.Status) {
	switch {
	case status.Skew > session.MaxSkew:
		fmt.Fprintf(w, "clock skew %v, which is large: `takt time` says which server is wrong\n", status.Skew.Round(time.Millisecond))
	case len(status.Servers) > 1:
		fmt.Fprintf(w, "clock skew %v\n", status.Skew.Round(time.Microsecond))
	}
}

// timeResult is the command's JSON. A figure that is not known is null.
type timeResult struct {
	Agreed  bool           `json:"agreed"`
	Offset  *float64       `json:"offset_s"`
	Bound   *float64       `json:"bound_s"`
	Sources []sourceResult `json:"sources"`
}

type sourceResult struct {
	Address   string           `json:"address"`
	Verdict   timesync.Verdict `json:"verdict"`
	Offset    *float64         `json:"offset_s"`
	RoundTrip *float64         `json:"round_trip_s"`
	Bound     *float64         `json:"bound_s"`
	Error     string           `json:"error,omitempty"`
}

func timeResultOf(s timekeeper.Survey) timeResult {
	result := timeResult{Agreed: s.Agreed}
	if s.Agreed {
		result.Offset, result.Bound = new(s.Offset.Seconds()), new(s.Bound.Seconds())
	}
	for _, f := range s.Sources {
		source := sourceResult{Address: f.Name, Verdict: f.Verdict}
		if f.Err != nil {
			source.Error = f.Err.Error()
		} else {
			source.Offset, source.RoundTrip, source.Bound = new(f.Offset.Seconds()), new(f.RoundTrip.Seconds()), new(f.Bound.Seconds())
		}
		result.Sources = append(result.Sources, source)
	}
	return result
}
