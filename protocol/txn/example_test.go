package txn_test

import (
	"errors"
	"fmt"

	"github.com/takt/takt/protocol/txn"
)

// A reader waits for a writer, and repeats its call when it is ready.
func Example() {
	m := txn.NewManager(txn.NewDatabase())
	writer, reader := m.Begin(txn.Options{}), m.Begin(txn.Options{})
	_ = writer.Put(txn.DefaultStore, "x", "1")
	_, err := reader.Get(txn.DefaultStore, "x")
	fmt.Println(errors.Is(err, txn.ErrWait))

	_, _ = writer.Commit()
	for ready := range m.Ready.Drain {
		values, _ := ready.Get(txn.DefaultStore, "x")
		fmt.Println(ready, "reads", values[0])
	}
	// Output:
	// true
	// T2 reads 1
}

// From x = y = 0, the transaction x=x+1; y=y+2; x=y*y changes the store in place, and aborts.
func Example_writeAheadLog() {
	db := txn.NewDatabase()
	_ = db.Create("s", txn.Config{Recovery: txn.Log})
	store := db.Store("s")
	store.Install("x", txn.Some("0"))
	store.Install("y", txn.Some("0"))

	t := txn.NewManager(db).Begin(txn.Options{Explain: true})
	_, _ = t.GetForUpdate("s", "x", "y")
	get := func(key string) (n int) {
		values, _ := t.Get("s", key)
		_, _ = fmt.Sscan(values[0].Data, &n)
		return n
	}
	_ = t.Put("s", "x", fmt.Sprint(get("x")+1))
	_ = t.Put("s", "y", fmt.Sprint(get("y")+2))
	_ = t.Put("s", "x", fmt.Sprint(get("y")*get("y")))
	t.Abort(nil)
	for note := range t.Notes.Drain {
		fmt.Println(note)
	}
	fmt.Println(store.Get("x"), store.Get("y"))
	// Output:
	// exclusive lock on x, y
	// log [x=0/1]
	// log [y=0/2]
	// log [x=1/4]
	// undo [x=1/4]
	// undo [y=0/2]
	// undo [x=0/1]
	// release all locks
	// 0 0
}
