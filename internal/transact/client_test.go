package transact

import (
	"testing"

	"github.com/takt/takt/api"
)

func TestABurstPastTheLimitLeavesNoSlotThatIsRefused(t *testing.T) {
	c := NewClient(nil, 0)
	var taken []uint64
	for range api.MaxTxns + 1 {
		taken = append(taken, c.takeSlot())
	}
	for _, slot := range taken {
		c.freeSlot(slot)
	}
	if slot := c.takeSlot(); slot >= api.MaxTxns {
		t.Fatalf("a lone transaction is given slot %d", slot)
	}
}
