package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/takt/takt"
)

const (
	accounts       = 10
	openingBalance = 1000
	officerTTL     = 3 * time.Second
)

// The lines that an officer prints.
const (
	saidMoved   = "moved"
	saidHolding = "holding "
)

func account(i int) string { return fmt.Sprint("account/", i) }

func number(value []byte) int {
	n, _ := strconv.Atoi(string(value)) // a missing key is 0
	return n
}

func text(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func openBank(ctx context.Context, c *takt.Client) error {
	return c.Txn(ctx, func(tx *takt.Tx) error {
		for i := range accounts {
			tx.Put(account(i), text(openingBalance))
		}
		return nil
	})
}

// Officer moves money until ctx ends, and prints a line for each transfer that it knows to have
// committed. Once told to dawdle, it stops in the middle of one, to be killed there.
func Officer(ctx context.Context, servers, name string, dawdle <-chan struct{}, out io.Writer) error {
	c, err := takt.Connect(ctx, servers, takt.TTL(officerTTL))
	if err != nil {
		return err
	}
	defer c.Close()
	for ctx.Err() == nil {
		pair := rand.Perm(accounts)
		from, to := account(pair[0]), account(pair[1])
		l, err := c.LockAll(ctx, []string{from, to}, takt.Note(name))
		if err != nil {
			continue // the client opens a new lease by itself
		}
		select {
		case <-dawdle:
			fmt.Fprintf(out, "%s%s and %s\n", saidHolding, from, to)
			<-ctx.Done()
		default:
		}
		if transfer(ctx, c, l, from, to, "transfers/"+name) == nil {
			fmt.Fprintln(out, saidMoved)
		}
		_ = l.Unlock() // if it was lost, Fence has stopped the transfer
	}
	return nil
}

// transfer reads in one transaction and writes in another, so the lock alone keeps it right.
func transfer(ctx context.Context, c *takt.Client, l *takt.Lock, from, to, tally string) error {
	var values [][]byte
	err := c.Txn(ctx, func(tx *takt.Tx) (err error) {
		values, err = tx.GetAll(from, to, tally)
		return err
	})
	if err != nil {
		return err
	}
	amount := min(number(values[0]), 1+rand.N(100))
	return c.Txn(ctx, func(tx *takt.Tx) error {
		tx.Fence(l)
		tx.Put(from, text(number(values[0])-amount))
		tx.Put(to, text(number(values[1])+amount))
		tx.Put(tally, text(number(values[2])+1))
		return nil
	})
}

// books is the bank at one instant.
type books struct{ total, transfers int }

func readBooks(ctx context.Context, c *takt.Client) (b books, _ error) {
	err := c.Txn(ctx, func(tx *takt.Tx) error {
		rows, err := tx.Scan("")
		b = books{}
		for _, row := range rows {
			if strings.HasPrefix(row.Key, "account/") {
				b.total += number(row.Value)
			} else {
				b.transfers += number(row.Value)
			}
		}
		return err
	})
	return b, err
}

// audit takes the transfers that had been confirmed to officers before the books were read.
func (b books) audit(confirmed int) error {
	switch {
	case b.total != accounts*openingBalance:
		return fmt.Errorf("the audit failed: the accounts total %d, and should total %d", b.total, accounts*openingBalance)
	case b.transfers < confirmed:
		return fmt.Errorf("the audit failed: %d transfers were confirmed, and the books have only %d", confirmed, b.transfers)
	case confirmed == 0:
		return errors.New("the audit failed: no money moved")
	}
	return nil
}
