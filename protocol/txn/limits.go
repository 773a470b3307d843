package txn

import "unicode/utf8"

// Limits on what a transaction may do.
const (
	MaxKeyBytes   = 1 << 10
	MaxValueBytes = 256 << 10
	// MaxTxnBytes bounds the [Cost] of a transaction's writes, and of the keys and
	// ranges that it has read.
	MaxTxnBytes = 32 << 20
	MaxDepth    = 1000 // of nested transactions

	MaxStores         = 1000
	MaxStoreNameBytes = 128
	// DefaultCapacity bounds the Cost of all stores together.
	DefaultCapacity = 256 << 20

	keyOverhead = 48
)

// Patience is how many failed attempts make a transaction senior.
const Patience = 2

// Cost is what a key and its value count towards the limits.
func Cost(key, value string) int { return len(key) + len(value) + keyOverhead }

// CheckKey says what is wrong with a key, if anything.
func CheckKey(key string) error { return checkName("key", key, MaxKeyBytes) }

// CheckWrite says what is wrong with writing a value of some size, if anything.
func CheckWrite(key string, size int) error {
	if err := CheckKey(key); err != nil || size <= MaxValueBytes {
		return err
	}
	return refuse(ErrInvalid, "the value of %q is %d bytes long; the limit is %d", key, size, MaxValueBytes)
}

// CheckStoreName says what is wrong with the name of a store, if anything.
func CheckStoreName(name string) error { return checkName("store's name", name, MaxStoreNameBytes) }

func checkName(what, name string, limit int) error {
	switch {
	case name == "":
		return refuse(ErrInvalid, "the %s is empty", what)
	case len(name) > limit:
		return refuse(ErrInvalid, "the %s is %d bytes long; the limit is %d", what, len(name), limit)
	case !utf8.ValidString(name):
		return refuse(ErrInvalid, "the %s %q is not UTF-8", what, name)
	}
	return nil
}

// CheckSpan says what is wrong with the bounds of a scan, if anything.
func CheckSpan(span Span) error {
	if size := max(len(span.From), len(span.To)); size > MaxKeyBytes+1 {
		return refuse(ErrInvalid, "a scan's bound is %d bytes long, and no key is longer than %d", size, MaxKeyBytes)
	}
	return nil
}

// CheckPrefix says what is wrong with the prefix of some keys, if anything.
func CheckPrefix(prefix string) error {
	if prefix == "" {
		return nil
	}
	return checkName("prefix", prefix, MaxKeyBytes)
}
