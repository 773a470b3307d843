/* Gray and Lamport's model of two-phase commit, state for state the one in
   internal/scenario/graylamport. Each set of participants is a mask. */
#define N 9
#define ALL ((1 << N) - 1)

unsigned prepared : N, committed : N, aborted : N, said : N, heard : N;
bit commitSent, abortSent;

#define undecided (!commitSent && !abortSent)
#define working(b) (!((prepared | committed | aborted) & (b)))
#define clear(b) prepared = prepared & ~(b); committed = committed & ~(b); aborted = aborted & ~(b)
#define consistent assert(!committed || !aborted)

#define participant(b) \
	:: d_step { undecided && (said & (b)) -> heard = heard | (b) } \
	:: d_step { working(b) -> prepared = prepared | (b); said = said | (b) } \
	:: d_step { working(b) -> aborted = aborted | (b); consistent } \
	:: d_step { commitSent -> clear(b); committed = committed | (b); consistent } \
	:: d_step { abortSent -> clear(b); aborted = aborted | (b); consistent }

active proctype commit() {
	do
	:: d_step { undecided && heard == ALL -> commitSent = 1 }
	:: d_step { undecided -> abortSent = 1 }
	participant(1) participant(2) participant(4) participant(8) participant(16)
	participant(32) participant(64) participant(128) participant(256)
	od
}
