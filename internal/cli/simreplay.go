package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/takt/takt/internal/scenario"
	"github.com/takt/takt/sim/lab"
)

// shrink shortens the result's first failure and saves it, by default in the user's cache.
func (r *simResult) shrink(sc *scenario.Scenario, model lab.Model, path string) error {
	settings, model, report := sc.Shrink(r.Settings, model, r.Shown)
	r.Failure = &simFailure{
		Seed: r.Shown.Schedule.Seed, Detail: report.Failure().Detail, Steps: report.Steps, Schedule: append([]string{}, report.Story()...),
		settings: settings, model: model, report: report,
	}
	text, err := json.MarshalIndent(scenario.Case{Scenario: sc.Name, Settings: settings, Schedule: report.Schedule}, "", "  ")
	if err == nil && path == "" {
		path, err = cachePath(fmt.Sprintf("%s-%v.json", sc.Name, report.Digest))
	}
	if err == nil {
		err = os.WriteFile(path, append(text, '\n'), 0o666)
	}
	if err != nil {
		return fmt.Errorf("the failure is not saved: %w; name a file with --save", err)
	}
	r.Failure.File = path
	return nil
}

func cachePath(name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "takt")
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
}

func newSimReplayCommand() *cobra.Command {
	var outputs simOutputs
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Repeat a saved failure",
		Long: `Repeat a failure that 'takt sim' has saved. The file is JSON, and may be edited.

Exits 1 if the property is violated again, and 65 if the file does not fit the scenario.`,
		Example: "  takt sim central --loss 0.1 --save stuck.json\n  takt sim replay stuck.json --html stuck.html",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			unreadable := func(err error) error { return exitWith(exitInput, fmt.Errorf("%s: %w", printable(args[0]), err)) }
			if info, err := os.Stat(args[0]); err == nil && (isFile(outputs.html, info) || isFile(outputs.svg, info) || isFile(outputs.log, info)) {
				return usagef("the output would overwrite %s: choose another file", args[0])
			}
			saved, err := readCase(args[0])
			if err != nil {
				return unreadable(err)
			}
			sc, err := scenario.Find(saved.Scenario)
			if err != nil {
				return unreadable(err)
			}
			model, err := sc.Model(&saved.Settings)
			if err != nil {
				return unreadable(err)
			}
			report, err := model.Replay(saved.Schedule)
			if err != nil {
				return unreadable(err)
			}
			result := simResult{Scenario: sc.Name, Settings: saved.Settings, Seed: saved.Schedule.Seed}
			result.Add(report)
			outputs.draw = outputs.draw || !*outputs.json && report.Messages <= mostDrawn/2
			return outputs.present(cmd, sc, model, &result)
		},
	}
	outputs.addFlags(cmd)
	return cmd
}

func readCase(path string) (saved scenario.Case, err error) {
	file, err := os.Open(path)
	if err != nil {
		return saved, err
	}
	defer file.Close()
	decoder := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&saved); err != nil {
		return saved, fmt.Errorf("this is no failure that 'takt sim' has saved: %w", err)
	}
	return saved, nil
}
