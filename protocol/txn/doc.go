// Package txn runs strictly serializable transactions over named key-value
// stores. It does no I/O and keeps no time.
//
// It has the classic three layers:
//
//   - The transaction manager ([Manager], [Txn]) begins and ends transactions,
//     nests them, spans stores and breaks deadlocks.
//   - Each store's [Scheduler] lets an operation through, delays it or refuses it.
//   - The data manager ([Database], [Store]) holds the data, and undoes changes
//     in one of the two ways of [Recovery].
//
// No call blocks. One that has to wait returns [ErrWait], and is repeated, with
// the same arguments, when its transaction comes out of [Manager.Ready]. Any
// other error has aborted the transaction.
//
// # Why it is strictly serializable
//
// Every transaction has an instant between its beginning and its end, and every
// conflict is ordered by those instants. Under locking it is the moment of
// holding all the locks; under optimistic control, the commit; under timestamp
// ordering, the taking of the stamp. Stores that chose different instants for one
// transaction would disagree, so one that spans stores has the commit in all of
// them: it keeps its locks until then, and its stamps are checked and renewed.
//
// # Why nobody starves
//
// A transaction keeps its age when it is retried, so each becomes the oldest in
// time. A deadlock's victim is its youngest member. The other causes of aborts
// spare a senior transaction, one that has failed [Patience] times: those younger
// than it wait rather than spoil its work.
package txn
