package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"
	encoding "golang.org/x/text/encoding/unicode"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
	"github.com/takt/takt/internal/script"
	"github.com/takt/takt/internal/transact"
)

func postgresFlag(cmd *cobra.Command, purpose string) *[]string {
	return cmd.Flags().StringArray("postgres", nil, purpose+", as `NAME=URL`, or NAME=@FILE, or NAME with the URL in $TAKT_POSTGRES_NAME; repeat it for more")
}

// databases are those of --postgres, by name.
type databases map[string]*postgres.DB

// openDatabases never repeats more of an argument than its name: the rest may be a secret.
func openDatabases(arguments []string) (_ databases, err error) {
	all := databases{}
	defer func() {
		if err != nil {
			all.close()
		}
	}()
	for _, argument := range arguments {
		name, url, given := strings.Cut(argument, "=")
		variable := "TAKT_POSTGRES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		switch path, inFile := strings.CutPrefix(url, "@"); {
		case !isSiteName(name):
			return nil, usagef("--postgres takes NAME=URL, where NAME is letters, digits, _ and -")
		case all[name] != nil:
			return nil, usagef("--postgres has the name %s twice", name)
		case inFile:
			if url, err = readSecret(path); err != nil {
				return nil, exitWith(exitInput, fmt.Errorf("--postgres %s: %w", name, err))
			}
		case !given:
			if url = os.Getenv(variable); url == "" {
				return nil, usagef("--postgres %s has no URL, and $%s is not set", name, variable)
			}
		}
		db, err := postgres.Open(strings.TrimSpace(url))
		if err != nil {
			return nil, usagef("--postgres %s: %w", name, err)
		}
		all[name] = db
	}
	return all, nil
}

func isSiteName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' })
}

func readSecret(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(utf8Reader(file), 64<<10))
	return string(text), err
}

// utf8Reader reads UTF-8, or whatever a byte-order mark announces.
func utf8Reader(r io.Reader) io.Reader {
	decoder := encoding.UTF8.NewDecoder()
	decoder.Transformer = encoding.BOMOverride(decoder.Transformer)
	return decoder.Reader(r)
}

func (all databases) close() {
	for _, db := range all {
		db.Close()
	}
}

// check refuses a script before any of it has run.
func (all databases) check(statements []script.Statement) error {
	for _, s := range statements {
		words := append(strings.FieldsFunc(strings.ToUpper(s.Value), func(r rune) bool { return !unicode.IsLetter(r) }), "", "")
		switch {
		case s.Verb != script.SQL:
			if err := all.check(s.Body); err != nil {
				return err
			}
		case all[s.Key] == nil:
			return fmt.Errorf("line %d: there is no database %q; give it with --postgres NAME=URL", s.Line, s.Key)
		case slices.Contains([]string{"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE"}, words[0]),
			words[0] == "PREPARE" && words[1] == "TRANSACTION":
			return fmt.Errorf("line %d: SQL may not begin or end a transaction, since the script is one; nest with the script's own begin and commit", s.Line)
		}
	}
	return nil
}

// run performs a sql statement, and adds any rows to the runner's results.
func (all databases) run(runner *script.Runner, tx *transact.Tx, s script.Statement) error {
	db := all[s.Key]
	enlisted, err := db.Enlist((*takt.Tx)(tx))
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", s.Line, s.Key, err)
	}
	// This protocol takes just one statement, and returns text.
	result := enlisted.Conn().PgConn().ExecParams(tx.Context(), s.Value, nil, nil, nil, nil).Read()
	if refusal, ok := errors.AsType[*pgconn.PgError](result.Err); ok && !db.Conflict(refusal) {
		// A broken constraint or a RAISE is the data's "no", like a false require. All else is a mistake.
		reason := s.Key + ": " + refusal.Error()
		if strings.HasPrefix(refusal.Code, "23") || refusal.Code == "P0001" {
			return &script.Abort{Line: s.Line, Reason: reason}
		}
		return script.AbortWhole(s.Line, reason)
	} else if result.Err != nil {
		return fmt.Errorf("line %d: %s: %w", s.Line, s.Key, result.Err)
	}
	var records [][]*string
	for _, row := range result.Rows {
		record := make([]*string, len(row))
		for i, value := range row {
			if value != nil {
				record[i] = new(string(value))
			}
		}
		records = append(records, record)
	}
	if records != nil {
		runner.Results = append(runner.Results, script.Result{Line: s.Line, Records: records})
	}
	return nil
}

// appendRecord writes a row of SQL with tabs between its values, and NULL as nothing.
func appendRecord(text []byte, record []*string) []byte {
	fields := make([]string, len(record))
	for i, value := range record {
		if value != nil {
			fields[i] = printable(*value)
		}
	}
	return append(append(text, strings.Join(fields, "\t")...), '\n')
}
